import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** An HTTP CONNECT and SOCKS5 proxy. Whatever is asked for, it connects to that one loopback port. */
export async function startProxy(targetPort: string) {
  const greetings: string[] = [];
  const next = async (socket: Socket): Promise<Buffer> => (await once(socket, 'data'))[0];
  const serve = async (client: Socket) => {
    const greeting = await next(client);
    if (greeting[0] === 5) {
      client.write(Buffer.of(5, 0));
      greetings.push(`SOCKS ${(await next(client)).subarray(5, -2)}`);
      client.write(Buffer.of(5, 0, 0, 1, 127, 0, 0, 1, 0, 0));
    } else {
      const login = /proxy-authorization: Basic (\S+)/i.exec(String(greeting))?.[1];
      greetings.push(`${String(greeting).split(':')[0]}${login ? ` as ${atob(login)}` : ''}`);
      client.write('HTTP/1.1 200 OK\r\n\r\n');
    }
    const server = connect(Number(targetPort), '127.0.0.1').on('error', () => client.destroy());
    client.pipe(server).pipe(client);
  };
  const listener = createServer((client) => {
    client.on('error', () => client.destroy());
    serve(client).catch(() => client.destroy());
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  return { address: `127.0.0.1:${(listener.address() as AddressInfo).port}`, greetings, close: () => listener.close() };
}
