import { setTimeout as sleep } from 'node:timers/promises';

type Answer<T> = Exclude<Awaited<T>, false | null>;

/**
 * Repeats `attempt` until it neither throws nor gives `false` or `null`, and returns what it gave.
 * `undefined` counts as success, so that an attempt can be a list of `expect` calls.
 */
export async function eventually<T>(attempt: () => T, seconds = 60): Promise<Answer<T>> {
  const failure = new Error(`Still not so after ${seconds} s: ${attempt.toString().slice(0, 300)}`);
  const deadline = Date.now() + seconds * 1000;
  for (let pause = 25; ; pause = Math.min(pause * 1.5, 500)) {
    try {
      const answer = await attempt();
      if (answer !== false && answer !== null) return answer as Answer<T>;
      failure.cause = undefined;
    } catch (error) {
      failure.cause = error;
    }
    if (Date.now() > deadline) throw failure;
    await sleep(pause);
  }
}
