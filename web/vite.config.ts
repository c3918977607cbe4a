import { defineConfig } from 'vite';

export default defineConfig({
  // Relative addresses let the page work under any prefix.
  base: './',
  logLevel: 'warn',
  // The content security policy allows no fonts, and a browser reports the one in Temml's style sheet even if it is unused.
  css: {
    postcss: {
      plugins: [
        {
          postcssPlugin: 'no-fonts',
          Once: (sheet) => void sheet.walkAtRules('font-face', (rule) => void rule.remove()),
        },
      ],
    },
  },
  build: {
    outDir: '../dist/web',
    emptyOutDir: true,
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    modulePreload: false,
    license: { fileName: 'licenses.md' },
  },
});
