import {
  boolYaml11Tag,
  CORE_SCHEMA,
  defineScalarTag,
  intYaml11Tag,
  load,
  mergeTag,
  NOT_RESOLVED,
  YAMLException,
} from 'js-yaml';
import { messageOf } from '../../../model/errors.ts';
import { isRecord, listAt } from '../../../model/json.ts';
import type { Document } from './document.ts';
import { inputError, LIMITS, MIB, overLimit, type Place, tooDeep, tooLarge } from './limits.ts';

// Kubernetes reads YAML 1.1, where `0644` is octal and `yes` is true, but leaves `12:30` a string.
const INTEGER = defineScalarTag(intYaml11Tag.tagName, {
  ...intYaml11Tag,
  resolve: (source, ...rest) => (source.includes(':') ? NOT_RESOLVED : intYaml11Tag.resolve(source, ...rest)),
});
const SCHEMA = CORE_SCHEMA.withTags(boolYaml11Tag, INTEGER, mergeTag);

/** A copy in which no two places share a value, so that a default given to one does not reach the other. */
function expandAliases(root: unknown, budget: number, place: Place): unknown {
  let left = budget;
  const copy = (value: unknown, depth: number): unknown => {
    left -= typeof value === 'string' ? 1 + value.length / 100 : 1;
    if (left < 0) throw overLimit(place, `aliases expand to more than the limit of ${LIMITS.aliasedValues} values`);
    if (depth > LIMITS.nesting) throw tooDeep(place);
    if (Array.isArray(value)) return value.map((item) => copy(item, depth + 1));
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copy(item, depth + 1)]));
  };
  return copy(root, 0);
}

function parse(text: string, file: string, firstLine: number): unknown {
  let value: unknown;
  try {
    // As in kubectl, the last of two equal keys wins.
    const limits = { maxDepth: LIMITS.nesting, maxTotalMergeKeys: LIMITS.aliasedValues };
    value = load(text, { schema: SCHEMA, json: true, ...limits });
  } catch (error) {
    const { reason, mark } = error instanceof YAMLException ? error : { reason: messageOf(error), mark: undefined };
    const place = { file, line: firstLine + (mark?.line ?? 0) };
    if (reason.includes('maxDepth')) throw tooDeep(place);
    if (text.includes('{{-') || /^\s*\{\{/m.test(text)) {
      throw inputError(place, `broken YAML: ${reason}`, 'If this is a template, render it first with helm template.');
    }
    throw inputError(place, `broken YAML: ${reason}`, 'Mend that line, or save the whole file again.');
  }
  const mayAlias = /[\s[{,]\*[^\s'"]/.test(text);
  return mayAlias ? expandAliases(value, text.length + LIMITS.aliasedValues, { file, line: firstLine }) : value;
}

/** Gathers the lines of one YAML document. A long list is parsed a run of items at a time, to spare memory. */
export class YamlDocument {
  readonly #file: string;
  readonly #firstLine: number;
  readonly #indent: string;
  readonly #keys = new Set<string>();
  readonly #parts: unknown[] = [];
  readonly #itemLines: number[] = [];
  #text = '';
  #textLine: number;
  #key = '';
  #itemMark: string | undefined;

  constructor(file: string, line: number, indent: string) {
    this.#file = file;
    this.#firstLine = line;
    this.#textLine = line;
    this.#indent = indent;
  }

  get namesAKind(): boolean {
    return this.#keys.has('apiVersion') || this.#keys.has('kind');
  }

  /** A paste may be indented as a whole. */
  outdented(line: string): string {
    return this.#indent && line.startsWith(this.#indent) ? line.slice(this.#indent.length) : line;
  }

  /** Files joined with `cat` have no `---` between them: the first key comes round again. */
  isFollowedBy(line: string): boolean {
    const key = /^(apiVersion|kind):/.exec(line)?.[1];
    return key !== undefined && this.#keys.has(key);
  }

  add(line: string, number: number): void {
    const key = /^["']?(\w+)["']?:(\s|$)/.exec(line)?.[1];
    if (key) {
      this.#key = key;
      this.#keys.add(key);
    } else if (this.#key === 'items') {
      this.#itemMark ??= /^ *- /.exec(line)?.[0];
      if (this.#itemMark && line.startsWith(this.#itemMark)) this.#beginItem(number);
    }
    this.#text += `${line}\n`;
    if (this.#text.length > LIMITS.objectCharacters) throw tooLarge({ file: this.#file, line: number });
  }

  finish(): Document {
    const last = parse(this.#text, this.#file, this.#textLine);
    const parts = [...this.#parts, last];
    const joined = (): unknown =>
      Object.assign({}, ...parts, { items: parts.flatMap((part) => listAt(part, 'items')) });
    return { value: parts.length > 1 ? joined() : last, line: this.#firstLine, itemLines: this.#itemLines };
  }

  #beginItem(number: number): void {
    this.#itemLines.push(number);
    if (this.#text.length < MIB) return;
    this.#parts.push(parse(this.#text, this.#file, this.#textLine));
    this.#text = 'items:\n';
    this.#textLine = number - 1;
  }
}
