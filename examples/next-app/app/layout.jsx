export const metadata = { title: 'Meanwhile in Next.js', icons: 'data:,' };

export default function Layout({ children }) {
  return (
    <html lang="en">
      <body style={{ maxWidth: '44rem', margin: '2rem auto', padding: '0 1rem', fontFamily: 'system-ui' }}>
        <main style={{ whiteSpace: 'pre-wrap', overflowWrap: 'anywhere' }}>{children}</main>
      </body>
    </html>
  );
}
