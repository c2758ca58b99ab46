// Walks cel-js's syntax tree. Its own evaluator has one kind of failure, so that an error can hide an unknown,
// and it gives up on a whole expression for one function that it lacks.
import type { ASTNode } from '@marcbachmann/cel-js';
import type { JsonRecord } from '../../model/json.ts';
import { contentOf, FUNCTIONS } from './functions.ts';
import { memberOf, OPERATORS, select } from './operators.ts';
import { asList, decide, isMap, keysOf, NO_OVERLOAD, notKnown, read } from './values.ts';

/** Qualifiers of function names, as in `sets.contains`. They look like variables. */
const LIBRARIES = ['sets', 'optional'];

export function evaluate(node: ASTNode, scope: JsonRecord): unknown {
  switch (node.op) {
    case 'value':
      if (typeof node.args === 'object' && node.args !== null) throw notKnown('it uses bytes or unsigned numbers');
      return typeof node.args === 'string' ? read(node.args) : node.args;
    case 'id':
      if (!Object.hasOwn(scope, node.args)) throw notKnown(`it needs ${node.args}`);
      return read(scope[node.args]);
    case '.':
    case '.?':
      return select(evaluate(node.args[0], scope), node.args[1], node.op === '.?');
    case '[]':
    case '[?]':
      return select(evaluate(node.args[0], scope), evaluate(node.args[1], scope), node.op === '[?]');
    case 'list':
      return node.args.map((item) => evaluate(item, scope));
    case 'map':
      return Object.fromEntries(node.args.map(([key, value]) => [keyOf(key, scope), evaluate(value, scope)]));
    case '&&':
    case '||':
      return decide(node.op === '||', node.args, (side) => evaluate(side, scope));
    case '?:':
      return evaluate(node.args[holds(node.args[0], scope) ? 1 : 2], scope);
    case '!_':
      return !holds(node.args, scope);
    case '-_': {
      const value = evaluate(node.args, scope);
      return typeof value === 'number' ? -value : OPERATORS['-'](0n, value);
    }
    case 'call':
      return call(node.args[0], node.args[1], scope);
    case 'rcall':
      return callMethod(...node.args, scope);
    default:
      return OPERATORS[node.op](evaluate(node.args[0], scope), evaluate(node.args[1], scope));
  }
}

function holds(node: ASTNode, scope: JsonRecord): boolean {
  const value = evaluate(node, scope);
  if (typeof value !== 'boolean') throw NO_OVERLOAD;
  return value;
}

function keyOf(node: ASTNode, scope: JsonRecord): string {
  const key = evaluate(node, scope);
  if (typeof key !== 'string') throw notKnown('it has a map whose keys are not strings');
  return key;
}

function call(name: string, args: ASTNode[], scope: JsonRecord): unknown {
  const [first] = args;
  if (name === 'has' && first?.op === '.') return memberOf(evaluate(first.args[0], scope), first.args[1]) !== undefined;
  const apply = FUNCTIONS[`${name}/${args.length}`];
  if (!apply) throw notKnown(`it needs the function ${name}()`);
  return apply(...args.map((arg) => evaluate(arg, scope)));
}

function callMethod(name: string, receiver: ASTNode, args: ASTNode[], scope: JsonRecord): unknown {
  if (receiver.op === 'id' && LIBRARIES.includes(receiver.args) && !Object.hasOwn(scope, receiver.args)) {
    return call(`${receiver.args}.${name}`, args, scope);
  }
  const [first] = args;
  if (first && (name === 'or' || name === 'orValue')) {
    const optional = evaluate(receiver, scope);
    if (contentOf(optional) === undefined) return evaluate(first, scope);
    return name === 'or' ? optional : read(contentOf(optional));
  }
  if (/^(all|exists|exists_one|existsOne|filter|map)$/.test(name)) return loop(name, receiver, args, scope);
  // In a chain such as `authorizer.group('')`, the receiver gives the better reason.
  if (!FUNCTIONS[`${name}/${args.length + 1}`] && isChainFrom(receiver, 'authorizer')) evaluate(receiver, scope);
  return call(name, [receiver, ...args], scope);
}

function isChainFrom(node: ASTNode, variable: string): boolean {
  if (node.op === 'rcall') return isChainFrom(node.args[1], variable);
  return node.op === '.' ? isChainFrom(node.args[0], variable) : node.op === 'id' && node.args === variable;
}

/** The macros, with one variable for an element or a key, or with two for an index or a key and its value. */
function loop(name: string, receiver: ASTNode, args: ASTNode[], scope: JsonRecord): unknown {
  const body = args.at(-1);
  const guard = name === 'map' && args.length === 3 ? args[1] : undefined;
  const [first, second] = args.slice(0, guard ? 1 : -1).map((arg) => (arg.op === 'id' ? arg.args : undefined));
  if (!body || !first) throw notKnown(`it needs the function ${name}()`);

  const range = evaluate(receiver, scope);
  const items = isMap(range) ? keysOf(range) : asList(range);
  const scopes = items.map((item, index) => {
    if (!second) return { ...scope, [first]: item };
    const key = isMap(range) ? item : BigInt(index);
    return { ...scope, [first]: key, [second]: memberOf(range, key) };
  });
  if (name === 'all' || name === 'exists') return decide(name === 'exists', scopes, (inner) => evaluate(body, inner));
  if (name === 'map') {
    return scopes.filter((inner) => !guard || holds(guard, inner)).map((inner) => evaluate(body, inner));
  }
  const kept = scopes.filter((inner) => holds(body, inner));
  return name === 'filter' ? kept.map((inner) => inner[first]) : kept.length === 1;
}
