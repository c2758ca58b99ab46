// How the process ends. Signals keep their default, a quiet death, unless a command asks for them.
import { messageOf, UserError } from '../model/errors.ts';
import { REDACTED } from '../model/redaction.ts';
import { escapeUnprintable, plain } from '../report/inert.ts';

const COULD_NOT_RUN = 2;
/** Anything shorter would also match ordinary words. */
const SHORTEST_TOKEN = 6;

function withoutCredentials(text: string, argv: string[]): string {
  const tokens = argv
    .map((word, index) => (argv[index - 1] === '--token' ? word : (/^--token=(.*)/s.exec(word)?.[1] ?? '')))
    .filter((token) => token.length >= SHORTEST_TOKEN);
  return tokens
    .reduce((rest, token) => rest.replaceAll(token, REDACTED), text)
    .replace(/(?<=:\/\/)[^\s/]+@/g, `${REDACTED}@`);
}

function describeFailure(error: unknown, argv: string[], isDebugging: boolean): string {
  const line = (text: string): string => `${plain(withoutCredentials(text, argv))}\n`;
  if (error instanceof UserError) return line(`error: ${error.message}`) + line(error.nextStep);
  const stack = withoutCredentials((error instanceof Error && error.stack) || '', argv);
  return [
    line(`error: ${messageOf(error)}`),
    'This is a bug in policy-doctor, and says nothing about your cluster.\n',
    isDebugging
      ? `${stack.split('\n').map(escapeUnprintable).join('\n')}\n`
      : 'Run it again with POLICY_DOCTOR_DEBUG=1, and report what that prints.\n',
  ].join('');
}

/**
 * Returns a function that waits for every write so far. In a binary only a write's own callback says that it has left:
 * an empty write after it returns at once. Ending the stream would shut a socket that other programs may share.
 */
function followWrites(stream: NodeJS.WriteStream): () => Promise<unknown> {
  const write = stream.write.bind(stream);
  let written: Promise<unknown> = Promise.resolve();
  stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    const encoding = rest.find((item) => typeof item === 'string') as BufferEncoding | undefined;
    const callback = rest.find((item) => typeof item === 'function');
    let hasRoom = true;
    const done = new Promise((resolve) => {
      hasRoom = write(chunk, encoding, (error) => resolve(callback?.(error)));
    });
    written = written.then(() => done);
    return hasRoom;
  };
  return () => written;
}

/** Exits with the code that `work` gives, once all output has left, whatever sockets or timers remain. */
export function runToExit(work: () => Promise<number>, argv: string[]): void {
  const stdoutWritten = followWrites(process.stdout);
  const stderrWritten = followWrites(process.stderr);
  let isEnding = false;
  let lostOutput: Error | undefined;
  const end = async (code: number): Promise<void> => {
    isEnding = true;
    await stdoutWritten();
    // A failed write is reported a moment after its callback.
    await new Promise(setImmediate);
    if (lostOutput) process.stderr.write(`error: The output is incomplete: ${lostOutput.message}.\n`);
    await stderrWritten();
    process.exit(lostOutput ? COULD_NOT_RUN : code);
  };
  const fail = (error: unknown): void => {
    if (isEnding) return;
    process.stderr.write(describeFailure(error, argv, Boolean(process.env.POLICY_DOCTOR_DEBUG)));
    void end(COULD_NOT_RUN);
  };

  // A reader that leaves early is no failure, and must not stop a fix between two writes.
  // oclif's own listener would throw.
  process.stdout.removeAllListeners('error').on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') lostOutput ??= error;
  });
  process.stderr.on('error', () => {});
  process.on('uncaughtException', fail).on('unhandledRejection', fail);
  // With nothing left to do Node would exit 0, which reads as a healthy cluster.
  process.exitCode = COULD_NOT_RUN;
  process.once('beforeExit', () => fail(new Error('The run stopped before it had an answer.')));
  work().then((code) => (isEnding ? undefined : end(code)), fail);
}
