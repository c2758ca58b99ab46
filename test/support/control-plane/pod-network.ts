import { createServer, type Server } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Pod } from '../../../src/model/kinds.ts';
import { CONTAINER_PORT } from '../objects.ts';
import type { WebhookServer } from '../webhook-server.ts';
import type { Kubelet } from './kubelet.ts';

/** Takes the API server's tunnels to pod addresses, and hands each to the server that the pod stands for. */
export class PodNetwork {
  private readonly listener: Server;
  private readonly routes: { serves: (pod: Pod) => boolean; server: WebhookServer }[] = [];
  private readonly tunnels = new Set<Duplex>();

  constructor(socketPath: string, kubelet: Kubelet) {
    this.listener = createServer().listen(socketPath);
    this.listener.on('connect', ({ url = '' }, tunnel) => {
      this.tunnels.add(tunnel);
      tunnel.on('error', () => tunnel.destroy()).on('close', () => this.tunnels.delete(tunnel));
      const [ip = '', port] = url.split(':');
      const pods = Number(port) === CONTAINER_PORT ? kubelet.podsAt(ip) : [];
      const server = this.routes.find(({ serves }) => pods.some(serves))?.server;
      if (!server) return void tunnel.end('HTTP/1.1 502 connection refused\r\n\r\n');
      tunnel.write('HTTP/1.1 200 OK\r\n\r\n');
      server.accept(tunnel);
    });
  }

  route(serves: (pod: Pod) => boolean, server: WebhookServer): void {
    this.routes.unshift({ serves, server });
  }

  close(): void {
    this.listener.close();
    for (const tunnel of this.tunnels) tunnel.destroy();
  }
}
