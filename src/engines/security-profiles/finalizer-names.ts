export const IN_USE = 'in-use-by-active-pods';
export const PARTIAL = 'spo.x-k8s.io/partial-profile-finalizer';
export const BINDING_LOCK = 'active-workload-lock';
export const RECORDING_LOCK = 'active-seccomp-profile-recording-lock';
export const UNMERGED = 'spo.x-k8s.io/has-unmerged-profiles';

const LONGEST_NODE_PART = 55;

/** The name is cut, so it cannot be turned back into a node's, and several nodes can share one. */
export function finalizersOfNode(node: string): string[] {
  return [`${node.slice(0, LONGEST_NODE_PART)}-deleted`, `${node}-delete`];
}

export function isPerNode(finalizer: string): boolean {
  return /^[a-z0-9][a-z0-9.-]{0,55}-deleted?$/.test(finalizer);
}

/** As written before v0.5.0. */
export function hasOldSuffix(finalizer: string): boolean {
  return finalizer.endsWith('-delete');
}

/** For display only: `pool-1`, or the start of a long name and `…`. */
export function nodeNamedBy(finalizer: string): string {
  const node = finalizer.replace(/-deleted?$/, '');
  return !hasOldSuffix(finalizer) && node.length === LONGEST_NODE_PART ? `${node}…` : node;
}

export function isOperatorFinalizer(finalizer: string): boolean {
  return isPerNode(finalizer) || [IN_USE, PARTIAL, BINDING_LOCK, RECORDING_LOCK, UNMERGED].includes(finalizer);
}
