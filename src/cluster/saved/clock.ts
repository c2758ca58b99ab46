import { at, listAt, stringAt } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';

const PAST_FIELDS = [
  ['metadata', 'creationTimestamp'],
  ['spec', 'renewTime'],
  ['status', 'startTime'],
  ['status', 'completionTime'],
  ['lastTimestamp'],
  ['eventTime'],
  ['series', 'lastObservedTime'],
];
const PAST_CONDITION_FIELDS = ['lastTransitionTime', 'lastHeartbeatTime', 'lastUpdateTime', 'lastProbeTime'];

/** A deletion with a grace period is stamped with its deadline, which may lie ahead. */
function deletionRequestedAt({ metadata }: KubeObject): number {
  const grace = Number(metadata.deletionGracePeriodSeconds ?? 0);
  return Date.parse(metadata.deletionTimestamp ?? '') - grace * 1000;
}

function pastTimesOf(object: KubeObject): number[] {
  const stamps = [
    ...PAST_FIELDS.map((path) => stringAt(object, ...path)),
    ...listAt(object, 'metadata', 'managedFields').map((entry) => stringAt(entry, 'time')),
    ...listAt(object, 'status', 'conditions').flatMap((item) => PAST_CONDITION_FIELDS.map((key) => at(item, key))),
  ];
  return [deletionRequestedAt(object), ...stamps.map((stamp) => (typeof stamp === 'string' ? Date.parse(stamp) : 0))];
}

/** The newest moment that the objects record as past, or undefined if they record none. */
export function newestMoment(objects: KubeObject[]): Date | undefined {
  let newest = 0;
  for (const object of objects) {
    for (const time of pastTimesOf(object)) if (time > newest) newest = time;
  }
  return newest > 0 ? new Date(newest) : undefined;
}
