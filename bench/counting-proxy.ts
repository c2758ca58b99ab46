import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Agent, createServer, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import type { ControlPlane } from '../test/support/control-plane/control-plane.ts';

/** `bytes` is the bodies of the answers as they were sent, compressed or not. */
export type Traffic = { requests: number; bytes: number };

/** Gives `use` a kubeconfig that reaches the API server through a loopback proxy, and counts what passes. */
export async function countTraffic<T>(
  plane: ControlPlane,
  use: (kubeconfig: string) => Promise<T>,
): Promise<[T, Traffic]> {
  const traffic = { requests: 0, bytes: 0 };
  const agent = new Agent({ ca: plane.ca.cert, keepAlive: true });
  const proxy = createServer(plane.ca.issue({ hosts: ['127.0.0.1'] }), (incoming, outgoing) => {
    traffic.requests++;
    const { method, headers, url: path } = incoming;
    const forwarded = request(plane.server, { method, headers, path, agent }, (answer) => {
      answer.on('data', (chunk: Buffer) => {
        traffic.bytes += chunk.length;
      });
      pipeline(answer, outgoing.writeHead(answer.statusCode ?? 502, answer.headers), () => {});
    });
    incoming.pipe(forwarded).on('error', () => outgoing.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const address = `https://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const direct = readFileSync(plane.kubeconfig(), 'utf8');
  try {
    return [await use(plane.workspace.write('counted.kubeconfig', direct.replace(plane.server, address))), traffic];
  } finally {
    proxy.close().closeAllConnections();
    agent.destroy();
  }
}
