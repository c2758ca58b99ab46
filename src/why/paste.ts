// Errors arrive wrapped, quoted and escaped by whatever carried them.
import { stripVTControlCharacters } from 'node:util';
import { type Failure, parseFailure } from '../admission/messages.ts';
import { UserError } from '../model/errors.ts';
import { isRecord, parseJson } from '../model/json.ts';

/** An error that matters is a few kilobytes. */
const LONGEST_PASTE = 64 * 1024;

const ENTITIES: Record<string, string> = { quot: '"', '#34': '"', '#39': "'", apos: "'", lt: '<', gt: '>', amp: '&' };
const ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '' };

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  if (Array.isArray(value)) return value.flatMap(stringsIn);
  return isRecord(value) ? Object.values(value).flatMap(stringsIn) : [];
}

function unescaped(text: string): string {
  return text.replace(/\\(u[0-9a-f]{4}|["'\\/ntr])/gi, (_, code: string) =>
    code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code),
  );
}

function tidied(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/\r\n?/g, '\n')
    .replace(/[“”]/g, '"')
    .replace(/[‘’]/g, "'")
    .replace(/&(quot|#34|#39|apos|lt|gt|amp);/g, (_, name: string) => ENTITIES[name] ?? '')
    .replace(/^(```.*|[│|>] ?)/gm, '');
}

/** The forms that the text may have had before it was carried, likeliest first. */
function formsOf(pasted: string): string[] {
  const text = tidied(pasted);
  const jsonIn = (line: string): unknown =>
    parseJson(line.slice(Math.max(0, line.indexOf('{')), line.lastIndexOf('}') + 1));
  const fromJson = [text, ...text.split('\n')].flatMap((line) => stringsIn(jsonIn(line)));
  // A log line may be escaped several times over. Where a quote is, line breaks are too.
  const layers = (form: string): string[] =>
    /\\["n]/.test(form) ? [unescaped(unescaped(unescaped(form))), form] : [form];
  const forms = [...fromJson, text].flatMap(layers);
  // YAML doubles single quotes, and a narrow terminal breaks lines in mid-word.
  return forms.flatMap((form) => [/''[^',\s]/.test(form) ? form.replaceAll("''", "'") : form, form.replace(/\n/g, '')]);
}

export type Paste = { text: string; failure: Failure };

const NOT_POLICY: [RegExp, string][] = [
  [
    /cannot \w+ resource|is forbidden: User/,
    'It comes from RBAC, not from admission. "kubectl auth can-i" tests a permission.',
  ],
  [
    /exceeded quota|failed quota|usage per (Container|Pod)/,
    'It comes from a ResourceQuota or a LimitRange. "kubectl describe namespace" shows them.',
  ],
  [
    /serviceaccount .* not found|no PriorityClass/,
    'The pod names something that does not exist. Create it, or correct the name.',
  ],
  [
    /field is immutable|is immutable after creation/,
    'Such an error usually means that the client changed the field. "trace UPDATE TYPE/NAME" shows who else could have.',
  ],
  [
    /no matches for kind/,
    'The kind is not installed. If an engine should have made it, "kubectl policy-doctor status" may say why not.',
  ],
  [/was blocked due to/, 'Paste it from its start, with the words: admission webhook "NAME" denied the request.'],
];

export function readPaste(pasted: string): Paste {
  if (pasted.length > LONGEST_PASTE)
    throw new UserError(
      `The text is longer than ${LONGEST_PASTE / 1024} kB.`,
      'Give only the lines that hold the error.',
    );
  const readings = formsOf(pasted).flatMap((text) => {
    const failure = parseFailure(text);
    return failure ? [{ text, failure }] : [];
  });
  // A line break within the telling words leaves only a vaguer reading.
  const isVague = ({ failure }: Paste): boolean =>
    failure.type === 'condition-failed' || ('fault' in failure && failure.fault === 'unreachable');
  const reading = readings.find((each) => !isVague(each)) ?? readings[0];
  if (reading) return reading;
  const hint = NOT_POLICY.find(([pattern]) => pattern.test(pasted))?.[1];
  const nextStep =
    'Give the whole error, or name its victim with "why TYPE/NAME". "kubectl policy-doctor" checks everything.';
  throw new UserError(
    pasted.trim() ? 'That is not an admission or finalizer error that policy-doctor knows.' : 'The error is empty.',
    hint ?? nextStep,
  );
}
