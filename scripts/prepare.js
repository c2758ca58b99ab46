// npm runs this after `npm ci`, before `npm pack`, and to install from git. It is JavaScript, as tsx may be missing.
import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const { env } = process;

function npm(...args) {
  const here = ['--global=false', '--location=project', `--prefix=${process.cwd()}`];
  // Standard output belongs to the npm that called, as in `npm pack --json`.
  execFileSync(process.execPath, [env.npm_execpath, ...args, ...here], { stdio: ['ignore', 2, 2] });
}

// To install from git, npm runs a second npm in a temporary clone. That one inherits --global, so instead of fetching
// the build tools it links the clone into the global folder. The package would be unpacked through that link, and be
// deleted with the clone. An empty folder is what the first npm had left there.
function undoLinkToClone() {
  const modules = process.platform === 'win32' ? 'node_modules' : 'lib/node_modules';
  const place = join(env.npm_config_global_prefix, modules, env.npm_package_name);
  if (!existsSync(place) || !lstatSync(place).isSymbolicLink() || realpathSync(place) !== realpathSync('.')) return;
  unlinkSync(place);
  mkdirSync(place);
}

if (env._PACOTE_NO_PREPARE_) undoLinkToClone();
if (!existsSync('node_modules/esbuild')) npm('ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');
npm('run', '--silent', 'build');
