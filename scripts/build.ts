import { build, type Plugin } from 'esbuild';

// client-node is used only for credentials and TLS. Its generated API, undici and the libraries
// of its own auth providers are nine tenths of its weight.
const withoutTypedApi: Plugin = {
  name: 'without-typed-api',
  setup(bundler) {
    bundler.onResolve({ filter: /^(undici|openid-client|jsonpath-plus)$|\/gen\/index\.js$/ }, ({ importer, path }) =>
      importer.includes('client-node') ? { path, namespace: 'left-out' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'left-out' }, () => ({ contents: 'module.exports = {};' }));
  },
};

await build({
  entryPoints: ['src/main.ts'],
  outfile: 'dist/cli.cjs',
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'cjs',
  minify: true,
  loader: { '.md': 'text', '.yaml': 'text' },
  external: ['typescript'],
  plugins: [withoutTypedApi],
  logLevel: 'warning',
});
