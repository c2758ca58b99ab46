import type { Path } from '../model/json.ts';

const APPARMOR_ANNOTATION = 'container.apparmor.security.beta.kubernetes.io/';

/**
 * May an UPDATE of a pod write at this path? `if-appended` fields take new elements and nothing else.
 * A list element is any number or string, such as `['spec', 'containers', '*', 'image']`.
 */
export function podFieldMutability(path: Path): 'mutable' | 'if-appended' | 'if-removed' | 'immutable' {
  const [root, field, element, leaf] = path;
  if (root === 'metadata') {
    return field === 'annotations' && String(element).startsWith(APPARMOR_ANNOTATION) ? 'immutable' : 'mutable';
  }
  if (root !== 'spec' || field === 'activeDeadlineSeconds') return 'mutable';
  if (field === 'containers' || field === 'initContainers') return leaf === 'image' ? 'mutable' : 'immutable';
  if (field === 'tolerations') return leaf === 'tolerationSeconds' ? 'mutable' : 'if-appended';
  return field === 'schedulingGates' ? 'if-removed' : 'immutable';
}
