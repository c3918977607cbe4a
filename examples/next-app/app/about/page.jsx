export default function About() {
  return <p>Your jobs go on while you are on another page. Go back to see how far they have come.</p>;
}
