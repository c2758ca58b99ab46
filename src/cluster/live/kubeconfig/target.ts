import { existsSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import path from 'node:path';
import { UserError } from '../../../model/errors.ts';
import { recordAt, stringsAt } from '../../../model/json.ts';
import { listed } from '../../../model/wording.ts';
import type { ConnectionFlags } from '../flags.ts';
import { EDIT_KUBECONFIG, pemOf, textOf } from './entry.ts';
import { type Entry, type Kubeconfig, loadKubeconfig, readNamedFile } from './files.ts';
import { proxyFor } from './proxy.ts';

/** Where to connect and as whom, once the flags have been laid over the kubeconfig. */
export type Target = {
  context?: string;
  namespace: string;
  /** May hold a password. Show `address` instead. */
  url: URL;
  address: string;
  authority?: string;
  insecure: boolean;
  serverName?: string;
  proxy?: URL;
  impersonation: Record<string, string | string[]>;
  cluster: Entry;
  user: Entry;
};

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const NO_ENTRY: Entry = { fields: {}, folder: '.' };

export function resolveTarget(flags: ConnectionFlags, accountFolder = SERVICE_ACCOUNT): Target {
  const config = loadKubeconfig(flags.kubeconfig);
  const contextName = flags.context || config.currentContext || undefined;
  const context = entryNamed(config, 'context', contextName);
  const clusterName = flags.cluster || textOf(context, 'cluster');
  // A context may name a user or cluster that does not exist, as long as flags make up for it.
  let cluster =
    flags.server && !flags.cluster
      ? (config.cluster.get(clusterName ?? '') ?? NO_ENTRY)
      : entryNamed(config, 'cluster', clusterName);
  let user = flags.user
    ? entryNamed(config, 'user', flags.user)
    : (config.user.get(textOf(context, 'user') ?? '') ?? NO_ENTRY);

  const account = podAccount(accountFolder);
  if (account && !flags.server && !clusterName) ({ cluster, user } = account);
  const server = flags.server || textOf(cluster, 'server');
  if (!server) throw noServer(config, clusterName);

  const url = parseServer(server);
  return {
    context: contextName,
    namespace: textOf(context, 'namespace') ?? account?.namespace ?? 'default',
    url,
    address: `${url.origin}${url.pathname.replace(/\/+$/, '')}`,
    ...(url.protocol === 'https:' ? trustOf(cluster, flags) : { insecure: false }),
    proxy: proxyFor(url, textOf(cluster, 'proxy-url')),
    impersonation: impersonationOf(user, flags),
    cluster,
    user,
  };
}

function entryNamed(config: Kubeconfig, section: 'cluster' | 'user' | 'context', name: string | undefined): Entry {
  const entry = name ? config[section].get(name) : NO_ENTRY;
  if (entry) return entry;
  const names = [...config[section].keys()].sort();
  throw new UserError(
    `The kubeconfig has no ${section} "${name}".`,
    names.length > 0
      ? `Choose one with --${section}: ${listed(names, 8)}.`
      : `No ${section} is defined in ${config.searched.join(' or ')}. Name another file with --kubeconfig.`,
  );
}

function noServer(config: Kubeconfig, clusterName: string | undefined): UserError {
  if (clusterName) return new UserError(`The kubeconfig's cluster "${clusterName}" has no server.`, EDIT_KUBECONFIG);
  if (config.context.size > 0) {
    const names = listed([...config.context.keys()].sort(), 8);
    return new UserError('The kubeconfig selects no cluster.', `Choose a context with --context: ${names}.`);
  }
  return new UserError(
    `No kubeconfig with a cluster in ${config.searched.join(' or ')}, and no in-cluster service account.`,
    'Set KUBECONFIG or pass --kubeconfig. To read saved objects instead, pass --from.',
  );
}

function podAccount(folder: string): { cluster: Entry; user: Entry; namespace?: string } | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, POD_NAMESPACE } = process.env;
  if (!host || !port || !existsSync(path.join(folder, 'token'))) return undefined;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const namespaceFile = path.join(folder, 'namespace');
  const mounted = existsSync(namespaceFile) ? readNamedFile('namespace file', namespaceFile).toString().trim() : '';
  return {
    cluster: { fields: { server, 'certificate-authority': 'ca.crt' }, folder },
    user: { fields: { tokenFile: 'token' }, folder },
    namespace: POD_NAMESPACE || mounted || undefined,
  };
}

function parseServer(server: string): URL {
  const text = server.includes('://') ? server : `http://${server}`;
  if (/^https?:/i.test(text) && URL.canParse(text)) return new URL(text);
  // Not quoted, as it may hold a password.
  throw new UserError('The server address is not a valid URL.', 'Write it as https://HOST:PORT.');
}

function trustOf(cluster: Entry, flags: ConnectionFlags): Pick<Target, 'authority' | 'insecure' | 'serverName'> {
  // Either flag replaces all that the kubeconfig says about trust.
  const trusted = flags['insecure-skip-tls-verify'] || flags['certificate-authority'] ? NO_ENTRY : cluster;
  const insecure = flags['insecure-skip-tls-verify'] || trusted.fields['insecure-skip-tls-verify'] === true;
  const authority = pemOf(trusted, 'certificate-authority', flags['certificate-authority']);
  if (insecure && authority) {
    throw new UserError('Both a certificate authority and insecure-skip-tls-verify are set.', 'Remove one of them.');
  }
  const serverName = flags['tls-server-name'] || (flags.server ? undefined : textOf(cluster, 'tls-server-name'));
  return { authority, insecure, serverName };
}

function impersonationOf(user: Entry, flags: ConnectionFlags): Target['impersonation'] {
  const headers: Target['impersonation'] = {};
  const uid = flags['as-uid'] || textOf(user, 'as-uid');
  const groups = flags['as-group']?.length ? flags['as-group'] : stringsAt(user.fields, 'as-groups');
  if (uid) headers['Impersonate-Uid'] = uid;
  if (groups.length > 0) headers['Impersonate-Group'] = groups;
  for (const key of Object.keys(recordAt(user.fields, 'as-user-extra'))) {
    headers[`Impersonate-Extra-${encodeURIComponent(key)}`] = stringsAt(user.fields, 'as-user-extra', key);
  }
  const name = flags.as || textOf(user, 'as');
  if (/\p{Cc}/u.test([name, ...Object.values(headers).flat()].join())) {
    throw new UserError('A name to impersonate holds a line break or control character.', 'Check --as and --as-group.');
  }
  if (name) return { 'Impersonate-User': name, ...headers };
  if (Object.keys(headers).length === 0) return {};
  throw new UserError('Impersonating a group or a uid needs a user as well.', 'Add --as USER.');
}
