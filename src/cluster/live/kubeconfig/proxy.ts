import { BlockList, isIP } from 'node:net';
import { UserError } from '../../../model/errors.ts';

/** The kubeconfig's proxy, or else the one that Go would take from the environment. */
export function proxyFor(server: URL, configured: string | undefined, env = process.env): URL | undefined {
  if (configured) return parseProxy(configured, "The kubeconfig's proxy-url");
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = env[variable] || env[variable.toLowerCase()];
  if (!proxy || isExempt(server, env.NO_PROXY || env.no_proxy || '')) return undefined;
  return parseProxy(proxy.includes('://') ? proxy : `http://${proxy}`, variable);
}

function parseProxy(text: string, origin: string): URL {
  // Go leaves name resolution to a SOCKS proxy; Node's agent does so only for socks5h.
  const proxy = text.replace(/^socks5:/, 'socks5h:');
  if (/^(https?|socks5h):/i.test(proxy) && URL.canParse(proxy)) return new URL(proxy);
  throw new UserError(`${origin} is not a valid proxy address.`, 'Start it with http://, https:// or socks5://.');
}

function isExempt(server: URL, noProxy: string): boolean {
  const host = server.hostname.replace(/^\[|\]$/g, '');
  const port = server.port || (server.protocol === 'https:' ? '443' : '80');
  const rules = ['127.0.0.0/8', '::1', ...noProxy.toLowerCase().split(',')];
  return host === 'localhost' || rules.some((rule) => ruleCovers(rule.trim(), host, port));
}

function ruleCovers(rule: string, host: string, port: string): boolean {
  if (rule === '*') return true;
  const [, bracketed, plain, onlyPort] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(rule) ?? [];
  if (onlyPort && onlyPort !== port) return false;
  const pattern = bracketed ?? plain ?? rule;
  if (isIP(host)) return networkHolds(pattern, host);
  const domain = pattern.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : domain !== '' && `.${host}`.endsWith(`.${domain}`);
}

function networkHolds(network: string, address: string): boolean {
  const [base = '', bits] = network.split('/');
  if (isIP(base) !== isIP(address)) return false;
  const [family, width] = isIP(base) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (bits !== undefined && !(/^\d+$/.test(bits) && Number(bits) <= width)) return false;
  const list = new BlockList();
  list.addSubnet(base, Number(bits ?? width), family);
  return list.check(address, family);
}
