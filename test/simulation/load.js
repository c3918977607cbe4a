import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { compileFunction } from 'node:vm';
import { buildSync } from 'esbuild';

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));

/** Loads a TypeScript file of this folder as one bundle, which runs much faster than modules that are compiled apart. */
export function load(file) {
  const { outputFiles } = buildSync({
    entryPoints: [pathOf(file)],
    inject: [pathOf('base/strong-references.ts')],
    define: { 'import.meta.url': JSON.stringify(import.meta.url) },
    bundle: true,
    packages: 'external',
    // A real `import()` resolves at a moment that no seed decides.
    supported: { 'dynamic-import': false },
    platform: 'node',
    write: false,
  });
  const module = {};
  const run = compileFunction(outputFiles[0].text, ['module', 'require'], { filename: `bundle of ${file}` });
  const require = createRequire(import.meta.url);
  // The bundle takes all that `require` gives for a package's default export, which is wrong for an ES module.
  run(module, (name) => (name === 'p-limit' ? require(name).default : require(name)));
  return module.exports;
}
