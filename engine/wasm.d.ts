/** `build.js` gives it in base64. */
declare module 'quickjs-wasi/quickjs.wasm' {
  const base64: string;
  export default base64;
}
