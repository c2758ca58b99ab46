import type { Query, Resource } from '../../model/cluster.ts';
import { formatTerm, type SelectorTerm, termsOf } from '../../model/labels.ts';

const LABEL_NAME = '[A-Za-z0-9]([\\w.-]{0,61}[A-Za-z0-9])?';
const LABEL_KEY = new RegExp(`^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?${LABEL_NAME}$`);
const LABEL_VALUE = new RegExp(`^${LABEL_NAME}$`);

/** `pods`, `deployments.apps`. */
export function resourceName({ plural, group }: Resource): string {
  return group ? `${plural}.${group}` : plural;
}

/** No object has any other name, and in a URL one would mean something else, such as the whole collection. */
export function isPossibleName(name: string | undefined): name is string {
  return typeof name === 'string' && !/^\.{0,2}$|[/%]|\p{Surrogate}/u.test(name);
}

export function groupVersionPath(group: string, version: string): string {
  return pathOf(group ? ['apis', group, version] : ['api', version]);
}

export function collectionPath(resource: Resource, version: string, namespace: string | undefined): string {
  const scope = resource.namespaced && namespace ? ['namespaces', namespace] : [];
  return `${groupVersionPath(resource.group, version)}${pathOf([...scope, resource.plural])}`;
}

/** Undefined if no object can be there. */
export function objectPath(resource: Resource, version: string, name: string, namespace?: string): string | undefined {
  if (!isPossibleName(name) || (resource.namespaced && !isPossibleName(namespace))) return undefined;
  return `${collectionPath(resource, version, namespace)}${pathOf([name])}`;
}

export function withParameters(path: string, parameters: Record<string, string | number | undefined>): string {
  const given = Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(Object.fromEntries(given))}` : path;
}

/** Leaves out label terms that the server would refuse or misread, so the caller must filter as well. */
export function selectorsOf({ labels, fields = {} }: Query): Record<string, string> {
  return {
    labelSelector: termsOf(labels).filter(isWellFormed).map(formatTerm).join(','),
    fieldSelector: Object.entries(fields)
      .map(([field, value]) => `${field}=${value.replace(/[\\,=]/g, '\\$&')}`)
      .join(','),
  };
}

function isWellFormed({ key, operator, values }: SelectorTerm): boolean {
  if (typeof key !== 'string' || !LABEL_KEY.test(key)) return false;
  if (operator === 'Exists' || operator === 'DoesNotExist') return true;
  if ((operator !== 'In' && operator !== 'NotIn') || !Array.isArray(values) || values.length === 0) return false;
  return values.every((value) => typeof value === 'string' && LABEL_VALUE.test(value));
}

function pathOf(segments: string[]): string {
  return segments.map((segment) => `/${encodeURIComponent(segment)}`).join('');
}
