// The part of JMESPath that guards and patches mostly use. A library would not do: it cannot answer "unknown",
// for a field of an object that we do not have or for one of Kyverno's own functions.
import { isRecord, parseJson } from '../../../model/json.ts';
import { not, type Truth } from './truth.ts';
import { isAbsent, isOpen, member, sameValue, UNKNOWN } from './values.ts';

type Query = (value: unknown) => unknown;

const TOKEN = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|\w+|\[\]|\[\*\]|\|\||&&|[=!]=|\S/g;
const MOST_TOKENS = 200;

const FUNCTIONS = new Map<string, (...args: unknown[]) => unknown>([
  ['keys', (value) => (isRecord(value) && !isOpen(value) ? Object.keys(value) : UNKNOWN)],
  ['length', (value) => (typeof value === 'string' || Array.isArray(value) ? value.length : UNKNOWN)],
  ['to_string', (value) => (typeof value === 'object' ? UNKNOWN : String(value))],
  ['contains', (whole, part) => (Array.isArray(whole) && !whole.includes(UNKNOWN) ? whole.includes(part) : UNKNOWN)],
]);

function isTruthy(value: unknown): Truth {
  if (value === UNKNOWN) return undefined;
  if (Array.isArray(value)) return value.length > 0;
  if (isRecord(value)) return isOpen(value) || Object.keys(value).length > 0;
  return !isAbsent(value) && value !== false && value !== '';
}

function projection(flatten: boolean, rest: Query): Query {
  return (value) => {
    if (!Array.isArray(value)) return value === UNKNOWN ? UNKNOWN : null;
    const items = (flatten ? value.flat() : value).map(rest).filter((item) => !isAbsent(item));
    return items.includes(UNKNOWN) ? UNKNOWN : items;
  };
}

/** Each method reads one level of precedence. They throw on syntax that is beyond them. */
class Parser {
  private readonly tokens: string[];

  constructor(tokens: string[]) {
    this.tokens = tokens;
  }

  whole(): Query {
    const query = this.pipe();
    if (this.tokens.length > 0) throw new SyntaxError(this.tokens[0]);
    return query;
  }

  private take(token: string): boolean {
    return this.tokens[0] === token && Boolean(this.tokens.shift());
  }

  private closedBy<T>(token: string, inner: T): T {
    if (!this.take(token)) throw new SyntaxError(token);
    return inner;
  }

  private pipe(): Query {
    const left = this.logic('||', () => this.logic('&&', () => this.comparison()));
    if (!this.take('|')) return left;
    const right = this.pipe();
    return (value) => right(left(value));
  }

  private logic(operator: '||' | '&&', operand: () => Query): Query {
    const left = operand();
    if (!this.take(operator)) return left;
    const right = this.logic(operator, operand);
    return (value) => {
      const first = left(value);
      return first === UNKNOWN || isTruthy(first) === (operator === '||') ? first : right(value);
    };
  }

  private comparison(): Query {
    const left = this.path();
    const operator = ['==', '!='].find((token) => this.take(token));
    if (!operator) return left;
    const right = this.path();
    return (value) => {
      const same = sameValue(left(value), right(value));
      return (operator === '==' ? same : not(same)) ?? UNKNOWN;
    };
  }

  private path(): Query {
    let query = this.steps(this.primary());
    while (this.take('[]')) {
      const [list, project] = [query, projection(true, this.steps())];
      query = (value) => project(list(value));
    }
    return query;
  }

  private steps(before: Query = (value) => value): Query {
    let step: Query;
    if (this.take('.')) step = this.primary();
    else if (this.take('[*]')) step = projection(false, this.steps());
    else if (this.take('[')) step = this.index();
    else return before;
    return this.steps((value) => step(before(value)));
  }

  private index(): Query {
    const index = this.closedBy(']', Number(this.tokens.shift()));
    if (Number.isNaN(index)) throw new SyntaxError('index');
    return (value) => member(value, index);
  }

  private several(end: string): Query[] {
    const queries = [this.pipe()];
    while (this.take(',')) queries.push(this.pipe());
    return this.closedBy(end, queries);
  }

  private primary(): Query {
    const token = this.tokens.shift() ?? '';
    const inner = token.slice(1, -1);
    if (token === '@') return (value) => value;
    if (token === '(') return this.closedBy(')', this.pipe());
    if (token === '[') {
      const queries = this.several(']');
      return (value) => queries.map((query) => query(value));
    }
    if (/^'.*'$/.test(token)) return () => inner;
    if (/^`.*`$/.test(token)) return () => (parseJson(inner) === undefined ? inner : parseJson(inner));
    if (/^".*"$/.test(token)) return (value) => member(value, inner);
    if (!/^[a-z_]/i.test(token)) throw new SyntaxError(token);
    if (!this.take('(')) return (value) => member(value, token);
    const queries = this.several(')');
    return (value) => {
      const args = queries.map((query) => query(value) ?? null);
      return args.includes(UNKNOWN) ? UNKNOWN : (FUNCTIONS.get(token)?.(...args) ?? UNKNOWN);
    };
  }
}

function compile(expression: string): Query {
  const tokens = expression.match(TOKEN) ?? [];
  try {
    return tokens.length > MOST_TOKENS ? () => UNKNOWN : new Parser(tokens).whole();
  } catch {
    return () => UNKNOWN;
  }
}

const compiled = new Map<string, Query>();

/** `UNKNOWN` for whatever is beyond us. */
export function search(expression: string, scope: unknown): unknown {
  const query = compiled.get(expression) ?? compile(expression);
  compiled.set(expression, query);
  return query(scope);
}
