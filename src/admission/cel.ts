import { type ASTNode, Environment } from '@marcbachmann/cel-js';
import { messageOf } from '../model/errors.ts';
import { type JsonRecord, stringAt } from '../model/json.ts';
import { evaluate } from './cel/evaluate.ts';
import { NoValue, notKnown } from './cel/values.ts';

export { knownInPart } from './cel/values.ts';
export { variablesOf } from './cel/variables.ts';

/** `error` is one that the API server would meet too. `unknown` is a limit of ours. */
export type CelResult = { outcome: 'value'; value: unknown } | { outcome: 'error' | 'unknown'; reason: string };

const trees = new Map<string, ASTNode | NoValue>();
let parser: Environment | undefined;

function parse(expression: string): ASTNode | NoValue {
  parser ??= new Environment({ enableOptionalTypes: true });
  try {
    return parser.parse(expression).ast;
  } catch (error) {
    return notKnown(`its syntax could not be read (${stringAt(error, 'summary') ?? messageOf(error)})`);
  }
}

/** A variable that is not given is unknown. */
export function evaluateCel(expression: string, variables: JsonRecord): CelResult {
  const tree = trees.get(expression) ?? parse(expression);
  trees.set(expression, tree);
  try {
    if (tree instanceof NoValue) throw tree;
    return { outcome: 'value', value: evaluate(tree, variables) };
  } catch (thrown) {
    const { outcome, reason } = thrown instanceof NoValue ? thrown : notKnown(messageOf(thrown));
    return { outcome, reason };
  }
}
