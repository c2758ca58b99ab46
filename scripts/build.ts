import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { build, type Plugin } from 'esbuild';
import { noticesFor } from './notices.ts';

/** Imports that are never used at run time, by the package that makes them. */
const UNUSED: Record<string, RegExp> = {
  // It is here for TLS and proxies. Its generated API and its own auth providers are nine tenths of its weight.
  '@kubernetes/client-node': /^(undici|openid-client|jsonpath-plus)$|\/gen\/index\.js$/,
  // It is here for commands and their flags, not to find plugins on disk or to render help.
  '@oclif/core': /^(typescript|ejs|semver|minimatch|tinyglobby|lilconfig|wrap-ansi|widest-line)$/,
};

const withoutUnused: Plugin = {
  name: 'without-unused',
  setup(bundler) {
    for (const [owner, filter] of Object.entries(UNUSED)) {
      bundler.onResolve({ filter }, ({ importer, path }) =>
        importer.replaceAll('\\', '/').includes(`/${owner}/`) ? { path, namespace: 'left-out' } : undefined,
      );
    }
    bundler.onLoad({ filter: /./, namespace: 'left-out' }, () => ({ contents: 'module.exports = {};' }));
  },
};

const { metafile } = await build({
  entryPoints: ['src/main.ts'],
  outfile: 'dist/cli.cjs',
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'cjs',
  minify: true,
  loader: { '.md': 'text', '.yaml': 'text' },
  // oclif's own check reads a package.json from disk, which a binary would look for where it was built.
  define: { 'process.env.OCLIF_DISABLE_ENGINE_WARNING': '"true"' },
  plugins: [withoutUnused],
  metafile: true,
  logLevel: 'warning',
});

writeFileSync('dist/THIRD-PARTY-NOTICES.txt', noticesFor(metafile));
writeFileSync('dist/help.txt', execFileSync(process.execPath, ['dist/cli.cjs', '--help']));
