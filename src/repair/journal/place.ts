import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { type Connection, found, type Source } from '../../model/cluster.ts';
import { namespaceRef } from '../../model/ref.ts';
import type { EntryNote } from '../../model/repair.ts';

export function journalFolder(env = process.env, platform = process.platform, home = homedir()): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = env;
  // The XDG specification has a relative path ignored.
  if (XDG_STATE_HOME && isAbsolute(XDG_STATE_HOME)) return join(XDG_STATE_HOME, 'policy-doctor');
  if (platform === 'win32') return join(LOCALAPPDATA || join(home, 'AppData', 'Local'), 'policy-doctor');
  if (platform === 'darwin') return join(home, 'Library', 'Application Support', 'policy-doctor');
  return join(home, '.local', 'state', 'policy-doctor');
}

export type ClusterIdentity = EntryNote['cluster'];

export async function identify(connection: Connection, { server, context }: Source): Promise<ClusterIdentity> {
  const uid = found(await connection.refetch(namespaceRef('kube-system')))?.metadata.uid;
  return { uid, server, context };
}

/** Context names and tunnel addresses are reused between clusters, so the address decides only without the uids. */
export function isSameCluster(a: ClusterIdentity, b: ClusterIdentity): boolean {
  return a.uid && b.uid ? a.uid === b.uid : a.server !== undefined && a.server === b.server;
}
