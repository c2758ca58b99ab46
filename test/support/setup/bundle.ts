import { execFileSync } from 'node:child_process';
import type { TestProject } from 'vitest/node';

export default function buildBundle({ config }: TestProject): void {
  // Each project loads its own copy of this module, so only the environment can tell the second of the first.
  if (process.env.POLICY_DOCTOR || process.env.TEST_BUNDLE_IS_BUILT) return;
  execFileSync('npm', ['run', '--silent', 'build'], { cwd: config.root, stdio: 'inherit' });
  process.env.TEST_BUNDLE_IS_BUILT = 'true';
}
