import type { Labels } from '../../model/object.ts';

/** The label or annotation, as `key=value`, by which an object asks for a sidecar. */
export function injectionRequestIn(entries: Labels): string | undefined {
  const entry = Object.entries(entries).find(
    ([key, value]) => /inject(ion)?$/.test(key) && /^(true|enabled|yes)$/.test(value),
  );
  return entry?.join('=');
}
