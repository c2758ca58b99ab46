import { load } from 'js-yaml';
import { isRecord, type JsonRecord, stringAt } from '../../../model/json.ts';
import { CONFIG_MAP, isKind } from '../../../model/kinds.ts';
import type { KubeObject } from '../../../model/object.ts';
import { REDACTED } from '../../../model/redaction.ts';
import { namesCredential, scrubConfiguration, scrubExpression, scrubMessage, scrubText } from './scrub.ts';
import { bodyOf, safeAnnotations, safeMetadata } from './trim.ts';

/** The variables whose values checks read. */
const KEPT_VARIABLES =
  /^(KYVERNO_(NAMESPACE|SVC|DEPLOYMENT|SERVICEACCOUNT_NAME)|(INIT|METRICS)_CONFIG|NRI_FAILOPEN|(POD|OPERATOR)_NAMESPACE|(HTTPS?|NO)_PROXY|(https?|no)_proxy)$/;
/** The flags whose values checks read. */
const KEPT_FLAGS = /(namespace(s|-prefix|-suffix)?|name|selector|operation|port|omitEvents|admission-plugins)$/i;
/** A switch, a small number or a duration. */
const PLAIN_SETTING = /^(true|false|\d{1,5}(ms|[smh])?|)$/i;
/** A policy's variable or wildcard is a rule, not a value. */
const PLACEHOLDER = /^(\{\{[^{}'"`]*\}\}|\?\*|\*|)$/;
/** A path segment with a long run of letters and digits is no word. */
const TOKEN_IN_PATH = /(?<=[^/]\/)(?=[^/]*\d)[^/?]*[A-Za-z0-9]{16}[^/?]*/g;
const LABEL_FIELDS = new Set(['labels', 'matchLabels', 'nodeSelector']);
const HIDDEN_MAPS = new Set(['stringData', 'binaryData', 'env', 'headers', 'settings']);
const MESSAGE_FIELDS = new Set(['message', 'note', 'error']);

/** Kyverno wraps keys in anchors, as in `+(env)`. */
function bare(key: string): string {
  return key.endsWith(')') ? key.slice(key.indexOf('(') + 1, -1) : key;
}

function mapValues(record: JsonRecord, change: (value: unknown, key: string) => unknown): JsonRecord {
  const copy = { ...record };
  for (const key in copy) copy[key] = change(copy[key], key);
  return copy;
}

/** Makes copies of objects that are safe to pass on. */
export class Redactor {
  readonly #markers = new Map<string, string>();

  redact(object: KubeObject): JsonRecord {
    const head = { apiVersion: object.apiVersion, kind: object.kind, metadata: safeMetadata(object) };
    const body = bodyOf(object);
    if (!isKind(object, CONFIG_MAP) || !isRecord(body.data)) return { ...head, ...this.#record(body) };
    const entry = (value: unknown, key: string): string =>
      namesCredential(key) ? REDACTED : scrubConfiguration(String(value));
    return { ...head, ...body, data: mapValues(body.data, entry) };
  }

  /** Equal values get equal markers, so that a pod can still be compared with a policy's patch. */
  #hide(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.#hide(item));
    if (isRecord(value)) return mapValues(value, (item) => this.#hide(item));
    if (value === null || value === undefined || PLACEHOLDER.test(String(value))) return value;
    // What a variable within it stands for is not known, so it can be compared with nothing.
    if (String(value).includes('{{')) return REDACTED;
    const marker = this.#markers.get(String(value)) ?? `${REDACTED}#${this.#markers.size + 1}`;
    this.#markers.set(String(value), marker);
    return marker;
  }

  /** A JSON patch, a Gatekeeper mutator and a name-value pair each say apart from a value what it is for. */
  #record(record: JsonRecord): JsonRecord {
    const { path, location } = record;
    return mapValues(record, (value, key) => {
      if (key === 'value' && typeof path === 'string') return this.#patchValue(path.split('/'), value);
      if (key === 'value' && namesCredential(stringAt(record, 'name') ?? stringAt(record, 'key') ?? ''))
        return this.#hide(value);
      if (key === 'parameters' && typeof location === 'string' && isRecord(value))
        return this.#assignment(location, value);
      return this.#field(bare(key), value);
    });
  }

  #assignment(location: string, parameters: JsonRecord): JsonRecord {
    const path = location.replace(/\[[^\]]*\]/g, '.-').split('.');
    const assigned = (value: unknown, key: string): unknown =>
      key === 'value' || key === 'fromList' ? this.#patchValue(path, value) : this.#field(key, value);
    return mapValues(parameters, (item, key) => (isRecord(item) ? mapValues(item, assigned) : this.#field(key, item)));
  }

  #patchValue(path: string[], value: unknown): unknown {
    const holder = path.findLast((part) => /^(env|args|command|httpHeaders|data|stringData)$/.test(part));
    const last = path.at(-1) ?? '';
    if (!holder || holder === last || path.includes('valueFrom') || last === 'name') return this.#field(last, value);
    const isElement = path.at(-2) === holder && !/data/i.test(holder);
    return isElement ? (this.#field(holder, [value]) as unknown[])[0] : this.#hide(value);
  }

  #field(key: string, value: unknown): unknown {
    if (typeof value === 'string') return this.#text(key, value);
    if (Array.isArray(value)) {
      if (key === 'env' || key === 'extraEnv') return value.map((entry) => this.#pair(entry, KEPT_VARIABLES));
      if (key === 'httpHeaders' || key === 'headers') return value.map((entry) => this.#pair(entry));
      if (key === 'args' || key === 'command') return this.#arguments(value, key === 'command');
      return value.map((item) => this.#field(namesCredential(key) ? key : '', item));
    }
    if (!isRecord(value) || LABEL_FIELDS.has(key)) return value;
    if (key === 'annotations') return safeAnnotations(value);
    if (HIDDEN_MAPS.has(key)) return this.#hide(value);
    // The `data` of a generate rule is a whole object, whose own `data` may be a Secret's.
    if (key !== 'data') return this.#record(value);
    return mapValues(value, (item, inner) =>
      typeof item === 'object' || /^(apiVersion|kind|type)$/.test(inner)
        ? this.#field(bare(inner), item)
        : this.#hide(item),
    );
  }

  #text(key: string, text: string): unknown {
    if (key === 'patchesJson6902') return this.#patches(text);
    if (key === 'caBundle') return text;
    if (key === 'url') return scrubText(text).replace(TOKEN_IN_PATH, REDACTED);
    if (MESSAGE_FIELDS.has(key)) return scrubMessage(text);
    if (key === 'expression') return scrubText(scrubExpression(text));
    return namesCredential(key) && !/^(true|false)$/.test(text) ? this.#hide(text) : scrubText(text);
  }

  #pair(entry: unknown, kept?: RegExp): unknown {
    if (!isRecord(entry)) return this.#hide(entry);
    const isKept = kept?.test(stringAt(entry, 'name') ?? '');
    return mapValues(entry, (value, key) =>
      bare(key) === 'value' && !isKept ? this.#hide(value) : this.#field(key, value),
    );
  }

  /** A password can be any argument, so what stays is the program, the names of flags, and plain settings. */
  #arguments(words: unknown[], startsWithProgram: boolean): unknown[] {
    const settingOf = (flag: string, value: string): unknown =>
      !namesCredential(flag) &&
      (KEPT_FLAGS.test(flag) || PLAIN_SETTING.test(value)) &&
      !/user/i.test(flag) &&
      !/\s-/.test(value)
        ? scrubText(value)
        : this.#hide(value);
    return words.map((word, index) => {
      if (typeof word !== 'string') return this.#hide(word);
      if (index === 0 && startsWithProgram && /^[\w./-]+$/.test(word)) return word;
      const [, flag, value] = /^(--?[\w.-]+)=(.*)$/s.exec(word) ?? [];
      if (flag && value !== undefined) return `${flag}=${settingOf(flag, value)}`;
      if (/^(--[\w.-]+|-\w)$/.test(word)) return word;
      const before = stringAt(words, index - 1) ?? '';
      return /^--[\w.-]+$/.test(before) ? settingOf(before, word) : this.#hide(word);
    });
  }

  /** The text is rewritten only if it holds something to hide. */
  #patches(text: string): string {
    if (!/env|args|command|data\b|Data\b|[Hh]eaders/.test(text.replaceAll('metadata', ''))) return scrubText(text);
    // Unquoted variables are not YAML until Kyverno has replaced them.
    const variables: string[] = [];
    const masked = text.replace(/\{\{.*?\}\}/g, (variable) => `VARIABLE${variables.push(variable) - 1}_`);
    const unmask = (part: string): string =>
      part.replace(/VARIABLE(\d+)_/g, (whole, index) => variables[index] ?? whole);
    try {
      const json = JSON.stringify(load(masked, { maxAliases: 0 }));
      const patches = JSON.parse(json, (_key, value) => (typeof value === 'string' ? unmask(value) : value));
      return JSON.stringify(this.#field('', patches));
    } catch {
      return text.replace(/(\bvalue["']?\s*:).*/g, `$1 "${REDACTED}"`);
    }
  }
}
