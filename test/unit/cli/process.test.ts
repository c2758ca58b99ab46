// The real commands have no bug to hand, so small programs stand in for them.
import { expect, test } from 'vitest';
import { spawnCommand } from '../../support/program.ts';

function run(work: string, env = {}) {
  const program = `import { runToExit } from './src/cli/process.ts';
    runToExit(async () => { ${work} }, ['--token', 'hunter2']);`;
  const node = [process.execPath, '--no-warnings', '--import', 'tsx', '--input-type', 'module'];
  return spawnCommand([...node, '--eval', program], { env }).result;
}

test.each([
  ['a throw', 'throw new TypeError("x")'],
  ['a throw in a timer', 'await new Promise(() => setTimeout(() => { throw new Error("x"); }))'],
  ['a rejection that nothing awaits', 'Promise.reject("x"); await new Promise((done) => setTimeout(done, 30_000))'],
  ['a promise that never settles', 'await new Promise(() => {})'],
])('%s is our bug, with exit code 2 and no stack trace', async (_, work) => {
  const { code, stderr } = await run(work);
  expect(code).toBe(2);
  expect(stderr).toMatch(/^error: .*\nThis is a bug in policy-doctor.*\n.*POLICY_DOCTOR_DEBUG.*\n$/);
});

test('POLICY_DOCTOR_DEBUG adds the stack trace, still without credentials', async () => {
  const work = 'throw new Error("hunter2 at https://me:letmein@127.0.0.1")';
  const { stderr } = await run(work, { POLICY_DOCTOR_DEBUG: '1' });
  expect(stderr).toMatch(/\n +at /);
  expect(stderr).toContain('https://[redacted]@127.0.0.1');
  expect(stderr).not.toMatch(/hunter2|letmein/);
});

test('a timer that is left behind does not keep the process alive', async () => {
  expect(await run('setInterval(() => {}, 1000); return 3')).toMatchObject({ code: 3, stderr: '' });
});
