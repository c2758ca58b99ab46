import pLimit, { type LimitFunction } from 'p-limit';
import { type Outcome, TIMED_OUT } from './exchange.ts';
import type { Fault } from './fault.ts';
import { asJson, type Fetched, withRetries } from './retry.ts';
import type { Request, Transport } from './transport.ts';

/** What is being read: a resource, and the API group that would fail along with it. */
export type Subject = { group: string; resource: string };

type Group = {
  limit: LimitFunction;
  /** How many times in turn the group has wasted our time, with no good answer in between. */
  strikes: number;
  fault?: Fault;
};

const BUSY_REQUESTS = 8;
const REQUESTS_PER_GROUP = 4;
/** Counts the requests that have stalled, too. */
const OPEN_REQUESTS = 32;
const MOST_STRIKES = 3;

/**
 * The reads of one view. It bounds how many run at once, and remembers which resources and groups
 * were slow to fail, so that a sick API costs its deadline once and not for every question.
 */
export class Reader {
  readonly #transport: Transport;
  readonly #patience: number;
  readonly #busy = pLimit(BUSY_REQUESTS);
  readonly #open = pLimit(OPEN_REQUESTS);
  readonly #groups = new Map<string, Group>();
  readonly #resourceFaults = new Map<string, Fault>();
  #serverFault: Fault | undefined;

  constructor(transport: Transport, patience: number) {
    this.#transport = transport;
    this.#patience = patience;
  }

  /** `share` is the part of the usual deadline that this read is worth. */
  read(subject: Subject, request: Request, share = 1): Promise<Fetched> {
    const group = this.#groupOf(subject);
    const key = `${subject.group}/${subject.resource}`;
    return group.limit(async () => {
      const remembered = this.#resourceFaults.get(key) ?? group.fault ?? this.#serverFault;
      if (remembered) return remembered;

      const { strikes } = group;
      const budget = this.#patience * Math.min(share, strikes > 0 ? 0.5 : 1);
      let sentAt: number | undefined;
      const attempt = (): Promise<Outcome> =>
        this.#inTurn(() => {
          sentAt ??= performance.now();
          return this.#send(request, budget);
        });
      const result = await withRetries({ transport: this.#transport, budget, attempt }, asJson);

      if (result.ok) group.strikes = 0;
      else if (isSickness(result) && performance.now() - (sentAt ?? 0) > budget / 20) {
        this.#resourceFaults.set(key, result);
        // Requests that failed side by side cost the time of one. Other versions are tried on spec.
        if (group.strikes === strikes && share === 1 && ++group.strikes >= MOST_STRIKES) group.fault = result;
        if (result.code === TIMED_OUT) await this.#checkServer(result);
      }
      return result;
    });
  }

  #groupOf({ group: name }: Subject): Group {
    const group = this.#groups.get(name) ?? { limit: pLimit(REQUESTS_PER_GROUP), strikes: 0 };
    this.#groups.set(name, group);
    return group;
  }

  async #send(request: Request, silence: number): Promise<Outcome> {
    if (this.#serverFault)
      return { answered: false, code: TIMED_OUT, message: this.#serverFault.message, milliseconds: 0 };
    return this.#transport.send(request, { silence, total: 2 * silence });
  }

  /** A request that stalls gives up its turn, so that hung APIs cannot keep the healthy ones waiting. */
  #inTurn(send: () => Promise<Outcome>): Promise<Outcome> {
    return this.#open(
      () =>
        new Promise<Outcome>((resolve) => {
          void this.#busy(
            () =>
              new Promise<void>((release) => {
                const timer = setTimeout(release, this.#patience / 10);
                void send().then((outcome) => {
                  clearTimeout(timer);
                  release();
                  resolve(outcome);
                });
              }),
          );
        }),
    );
  }

  /** Tells one hung API from a server that has gone silent altogether. */
  async #checkServer(fault: Fault): Promise<void> {
    const outcome = await this.#send({ path: '/version' }, this.#patience / 2);
    if (!outcome.answered) this.#serverFault ??= fault;
  }
}

/** As opposed to a proper answer to this one question, such as "forbidden". */
function isSickness({ code }: Fault): boolean {
  return typeof code !== 'number' || code === 429 || code >= 500 || code < 300;
}
