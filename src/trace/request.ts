// From what the user typed to the request that admission would see.
import { serviceAccount } from '../admission/requesters.ts';
import { operationOn } from '../admission/subresources.ts';
import { OPERATIONS, type Operation } from '../model/admission.ts';
import type { Identity, Resource } from '../model/cluster.ts';
import { unique } from '../model/collections.ts';
import { UserError } from '../model/errors.ts';
import type { JsonRecord } from '../model/json.ts';
import type { KubeObject } from '../model/object.ts';
import { didYouMean } from '../model/suggest.ts';

const OTHER_VERBS: [RegExp, string][] = [
  [/^(PATCH|PUT|EDIT|REPLACE|LABEL|ANNOTATE)$/, 'Admission sees that as UPDATE. '],
  [/^APPLY$/, 'Admission sees that as CREATE, or as UPDATE if the object exists. '],
  [/^(POST|RUN)$/, 'Admission sees that as CREATE. '],
  [/^(GET|LIST|WATCH|LOGS?)$/, 'Reads pass no admission. '],
  [/^SCALE$/, 'Admission sees that as UPDATE with --subresource scale. '],
  [/^(EVICT|DRAIN)$/, 'Admission sees that as CREATE with --subresource eviction. '],
  [/^EXEC$/, 'Admission sees that as CONNECT with --subresource exec. '],
];

export function parseOperation(text: string): Operation {
  const typed = text.toUpperCase();
  const operation = OPERATIONS.find((name) => name === typed);
  if (operation) return operation;
  const hint = OTHER_VERBS.find(([verbs]) => verbs.test(typed))?.[1] ?? didYouMean(typed, [...OPERATIONS]);
  throw new UserError(`"${text}" is not an operation.`, `${hint}Begin with CREATE, UPDATE, DELETE or CONNECT.`);
}

/** Refuses a request that no client could send. Files do not say which subresources a custom kind has. */
export function checkEndpoint(
  operation: Operation,
  { plural, subresources }: Resource,
  subresource: string | undefined,
  isListComplete: boolean,
): void {
  const names = subresources.map(({ name }) => name);
  if (!subresource) {
    if (operation !== 'CONNECT') return;
    const streams = names.filter((name) => operationOn(name) === 'CONNECT');
    throw new UserError(
      streams.length > 0 ? 'CONNECT needs a subresource.' : `Nothing connects to ${plural}.`,
      streams.length > 0 ? `Add --subresource with one of: ${streams.join(', ')}.` : 'Trace CREATE, UPDATE or DELETE.',
    );
  }
  const expected = operationOn(subresource);
  if (!names.includes(subresource) && (isListComplete || !expected)) {
    throw new UserError(
      `There is no subresource "${subresource}" of ${plural}.`,
      names.length > 0
        ? `${didYouMean(subresource, names)}They have: ${names.join(', ')}.`
        : 'They have none: leave out --subresource.',
    );
  }
  if (subresource === 'log') {
    throw new UserError(
      'Reading logs passes no admission.',
      'Check access with "kubectl auth can-i get pods --subresource log".',
    );
  }
  if (expected && expected !== operation) {
    throw new UserError(`Admission sees ${plural}/${subresource} only as ${expected}.`, `Trace ${expected} instead.`);
  }
}

/** With the groups that authentication adds. */
export function identityOf(user: string, groups: string[]): Identity {
  const [, namespace, account] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(user) ?? [];
  const isAnonymous = user === 'system:anonymous' || groups.includes('system:unauthenticated');
  const everyone = isAnonymous ? 'system:unauthenticated' : 'system:authenticated';
  const added = namespace && account ? serviceAccount(namespace, account).groups : [everyone];
  return { user, groups: unique([...groups, ...added]) };
}

/** A stored object as a client would send it to be created again. */
export function asNew(stored: KubeObject): KubeObject {
  const { status: _, ...body }: KubeObject & JsonRecord = stored;
  const { name, generateName, namespace, labels, annotations, finalizers, ownerReferences } = stored.metadata;
  return { ...body, metadata: { name, generateName, namespace, labels, annotations, finalizers, ownerReferences } };
}
