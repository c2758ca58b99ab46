import { execFileSync, spawnSync } from 'node:child_process';
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { HOST, obtainRuntime } from './runtimes.ts';

/** Without these, a binary loads `.env` from the user's working directory and runs the code in its `bunfig.toml`. */
const NO_AUTOLOAD = ['--no-compile-autoload-dotenv', '--no-compile-autoload-bunfig'];

export function compile(platform: string, outfile: string, scratch: string): void {
  const { target, executable } = obtainRuntime(platform, scratch);
  // Bun writes the bundle's path into the binary, and that should not be the builder's home.
  copyFileSync('dist/cli.cjs', join(scratch, 'cli.cjs'));
  const flags = ['--compile', '--bytecode', ...NO_AUTOLOAD, `--target=${target}`];
  const files = [`--compile-executable-path=${executable}`, 'cli.cjs', '--outfile', outfile];
  execFileSync(obtainRuntime(HOST, scratch).executable, ['build', ...flags, ...files], { cwd: scratch });
}

/** Bun signs its arm64 binaries for macOS, and leaves the runtime's old signature on amd64. False with no tool. */
export function signAdHoc(binary: string): boolean {
  const { error, status, stderr } = spawnSync('codesign', ['-f', '-s', '-', binary], { encoding: 'utf8' });
  if (error && 'code' in error && error.code === 'ENOENT') return false;
  if (status !== 0) throw new Error(`codesign failed: ${error?.message ?? stderr}`);
  return true;
}
