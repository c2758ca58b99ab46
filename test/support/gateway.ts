import { once } from 'node:events';
import { Agent, createServer, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { ControlPlane } from './control-plane/control-plane.ts';

export type Passing = {
  url: string;
  /** It changes an object, and is no dry run. */
  isWrite: boolean;
  isDryRun: boolean;
  /** Sends it to the API server, once. The client gets the answer only when the hook returns. */
  forward(): Promise<unknown>;
};

/** `drop` hangs up on the client. A number answers with that status in the API server's place. */
export type Hook = (passing: Passing) => Promise<'drop' | number | undefined> | 'drop' | number | undefined;

/** A loopback proxy before the API server, with which a test acts at an exact point of a run. */
export async function startGateway(plane: ControlPlane) {
  const agent = new Agent({ ca: plane.ca.cert, keepAlive: true });
  const server = createServer(plane.ca.issue({ hosts: ['127.0.0.1'] }), async (incoming, outgoing) => {
    const { method = 'GET', url = '/', headers } = incoming;
    const body = await buffer(incoming).catch(() => undefined);
    const send = async () => {
      const [answer] = await once(request(plane.server + url, { method, headers, agent }).end(body), 'response');
      return { answer, content: await buffer(answer) };
    };
    let sent: ReturnType<typeof send> | undefined;
    const forward = () => {
      sent ??= send();
      return sent;
    };
    const isDryRun = url.includes('dryRun=All');
    const isWrite = method !== 'GET' && !isDryRun && !url.endsWith('reviews');
    const verdict = await gateway.hook?.({ url, isWrite, isDryRun, forward });
    if (typeof verdict === 'number') return void outgoing.writeHead(verdict).end();
    const reply = verdict === 'drop' ? undefined : await forward().catch(() => undefined);
    if (reply) outgoing.writeHead(reply.answer.statusCode, reply.answer.headers).end(reply.content);
    else outgoing.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const gateway = {
    hook: undefined as Hook | undefined,
    /** The arguments that send a command through it. */
    flags: ['--server', `https://127.0.0.1:${(server.address() as AddressInfo).port}`],
    /** Runs `act` once, while the first request that fits is held back. */
    before(fits: (passing: Passing) => boolean, act: () => Promise<unknown>): void {
      let acting: Promise<unknown> | undefined;
      gateway.hook = async (passing) => {
        if (!fits(passing)) return undefined;
        acting ??= act();
        await acting;
        return undefined;
      };
    },
    close(): void {
      server.closeAllConnections();
      server.close();
      agent.destroy();
    },
  };
  return gateway;
}
