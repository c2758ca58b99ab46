// Reads what a MutatingAdmissionPolicy writes from the text of its CEL. What is computed is left out.
import { type Path, parseJson, stringAt } from '../../model/json.ts';

/** `*` stands for any element of a list. `value` is set only for a literal string, number or boolean. */
export type Write = { path: Path; value?: unknown };

const TOKEN = /\/\/.*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\w.]+|\S/g;

function tokensOf(expression: string): string[] {
  return (expression.match(TOKEN) ?? []).filter((token) => !token.startsWith('//'));
}

function literalOf(token: string | undefined): unknown {
  return token && /^["']/.test(token) ? token.slice(1, -1) : parseJson(token ?? '');
}

export function expressionOf(mutation: unknown): string {
  return stringAt(mutation, 'applyConfiguration', 'expression') ?? stringAt(mutation, 'jsonPatch', 'expression') ?? '';
}

/** Whether it chooses what to write, so that a pod without the field may be left alone. */
export function isConditional(mutation: unknown): boolean {
  return tokensOf(expressionOf(mutation)).some(
    (token) => ['?', '"test"', "'test'"].includes(token) || token.endsWith('.filter'),
  );
}

export function writesOf(mutation: unknown): Write[] {
  const tokens = tokensOf(expressionOf(mutation));
  return stringAt(mutation, 'jsonPatch', 'expression') ? patchWrites(tokens) : objectWrites(tokens);
}

/** The leaves of `Object{spec: Object.spec{containers: [Object.spec.containers{…}]}}`. */
function objectWrites(tokens: string[]): Write[] {
  const writes: Write[] = [];
  const frames: { opener: string; key?: string }[] = [];
  tokens.forEach((token, index) => {
    const frame = frames.at(-1);
    if ('{[('.includes(token)) {
      // A list is a literal, or comes from mapping over the object's own.
      const isList = token === '[' || tokens[index - 1]?.endsWith('.map');
      frames.push({ opener: token, key: isList ? '*' : undefined });
    } else if ('}])'.includes(token)) frames.pop();
    else if (frame?.opener === '{' && tokens[index + 1] === ':' && '{,'.includes(tokens[index - 1] ?? '')) {
      frame.key = String(literalOf(token) ?? token);
      const value = ',}'.includes(tokens[index + 3] ?? '') ? literalOf(tokens[index + 2]) : undefined;
      writes.push({ path: frames.flatMap(({ key }) => key ?? []), value });
    }
  });
  const isParent = ({ path }: Write, next: Write | undefined): boolean =>
    next !== undefined && next.path.length > path.length && path.every((key, index) => next.path[index] === key);
  return writes.filter((write, index) => !isParent(write, writes[index + 1]));
}

/** The paths of `JSONPatch{op: "add", path: "/spec/containers/" + string(i) + "/env", value: …}`. */
function patchWrites(tokens: string[]): Write[] {
  const starts = tokens.flatMap((token, index) => (token === 'JSONPatch' ? [index] : []));
  return starts.flatMap((start, place): Write[] => {
    const own = tokens.slice(start, starts[place + 1]);
    const field = (name: string): string[] => {
      const at = own.findIndex((token, index) => token === name && own[index + 1] === ':');
      const rest = at < 0 ? [] : own.slice(at + 2);
      return rest.slice(
        0,
        rest.findIndex((token) => ',}'.includes(token)),
      );
    };
    if (!['add', 'replace'].includes(String(literalOf(field('op')[0])))) return [];
    const pointer = field('path')
      .map((token) => (/^["']/.test(token) ? token.slice(1, -1) : '*'))
      .join('');
    if (!pointer.startsWith('/')) return [];
    const keys = pointer
      .slice(1)
      .split('/')
      .map((key) => (key.includes('*') ? '*' : key.replaceAll('~1', '/').replaceAll('~0', '~')));
    const value = field('value');
    return [{ path: keys, value: value.length === 1 ? literalOf(value[0]) : undefined }];
  });
}
