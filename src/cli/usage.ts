// Decides what a command line asks for, or says what is wrong with it.
import { UserError } from '../model/errors.ts';
import { didYouMean } from '../model/suggest.ts';
import { ALL_FLAGS, commandLine, type FlagRule, type Grammar, grammarNamed, NAMED, SCAN } from './grammar.ts';
import { type FlagWord, splitWords } from './words.ts';

export type Request =
  | { type: 'help'; grammar: Grammar }
  | { type: 'options' }
  | { type: 'version' }
  /** `argv` has one spelling for everything, which oclif reads as it was meant. */
  | { type: 'run'; grammar: Grammar; argv: string[] };

const SWITCH = { isRepeatable: false, isNegatable: false, isConnection: false };
export const HELP: FlagRule = { name: 'help', char: 'h', summary: 'Show the help.', ...SWITCH };
export const VERSION: FlagRule = { name: 'version', summary: 'Show the version.', ...SWITCH };

/** Something long, or with odd characters, may be a credential that lost its flag. */
function quoted(word: string): string {
  return /^[\w./:*-]{0,24}$/.test(word) && !/^[a-z\d]{6}\.[a-z\d]{16}$/.test(word)
    ? `"${word}"`
    : `"${word.slice(0, 4)}…"`;
}

function seeHelp({ name }: Grammar): string {
  return `See "${commandLine(name, '--help')}".`;
}

function commandNamed(word: string): Grammar {
  const grammar = grammarNamed(word);
  if (grammar) return grammar;
  const guess = didYouMean(word.toLowerCase(), [...NAMED.map(({ name }) => name), 'help', 'version']);
  const otherwise = word.includes('/')
    ? `To start from an object, run "${commandLine('why TYPE/NAME')}".`
    : 'With no command, every check runs. --help lists the commands.';
  throw new UserError(`There is no command ${quoted(word)}.`, guess ? guess + seeHelp(SCAN) : otherwise);
}

function unknownFlag({ typed }: FlagWord, grammar: Grammar): UserError {
  const owners = NAMED.filter(({ flags }) => splitWords([typed], flags).strayAt === undefined);
  if (owners.length > 0) {
    const hint = owners.length > 3 ? '' : `It belongs to ${owners.map(({ name }) => name).join(', ')}. `;
    return new UserError(`${grammar.name || 'The full scan'} does not take ${typed}.`, hint + seeHelp(grammar));
  }
  const names = [...grammar.flags, HELP, VERSION].map(({ name }) => name);
  const bare = typed.replace(/^-+/, '');
  const guess = bare.length > 1 ? didYouMean(bare, names).replace('"', '"--') : '';
  return new UserError(`There is no flag ${quoted(typed)}.`, guess + seeHelp(grammar));
}

function spellSwitch({ name, isNegatable }: FlagRule, value = 'true'): string[] {
  // kubectl's name for the only kind of dry run there is here.
  if (/^(true|t|1)$/i.test(value) || (name === 'dry-run' && value === 'server')) return [`--${name}`];
  if (/^(false|f|0)$/i.test(value)) return isNegatable ? [`--no-${name}`] : [];
  throw new UserError(`--${name} takes no value but true or false.`, `Write --${name} alone.`);
}

function spell(rule: FlagRule, value: string | undefined): string[] {
  const { name, options } = rule;
  if (!rule.value) return spellSwitch(rule, value);
  const choice = options && `Give one of ${options.join(', ')}.`;
  if (value === undefined) throw new UserError(`--${name} needs a value.`, choice ?? `Write --${name} ${rule.value}.`);
  if (options && !options.includes(value))
    throw new UserError(`--${name} cannot be ${quoted(value)}.`, `${didYouMean(value, [...options])}${choice}`);
  return [`--${name}`, value];
}

function checkArguments(grammar: Grammar, given: string[]): void {
  const { name, args, isVariadic } = grammar;
  const missing = args.slice(given.length).find(({ isRequired }) => isRequired);
  if (missing) throw new UserError(`${name} needs a ${missing.name}.`, seeHelp(grammar));
  const extra = isVariadic ? undefined : given[args.length];
  if (extra !== undefined)
    throw new UserError(`${name} does not expect the argument ${quoted(extra)}.`, seeHelp(grammar));
}

export function readRequest(argv: string[]): Request {
  // Flags may come first, so the command is found by knowing which of them take a value.
  const outline = splitWords(argv, [HELP, VERSION, ...ALL_FLAGS]);
  const [first, second] = outline.positionals.slice(0, outline.strayAt);
  const has = (wanted: FlagRule): boolean => outline.flags.some(({ rule }) => rule === wanted);
  const topic = first === 'help' ? second : first;
  if (topic === 'options') return { type: 'options' };
  if (topic === 'version') return { type: 'version' };
  const grammar = topic === undefined || topic === 'help' ? SCAN : commandNamed(topic);
  if (first === 'help' || has(HELP)) return { type: 'help', grammar };
  if (has(VERSION)) return { type: 'version' };

  const { flags, positionals } = splitWords(argv, grammar.flags);
  const stray = outline.flags.find(({ rule }) => !rule) ?? flags.find(({ rule }) => !rule);
  if (stray)
    throw unknownFlag(stray, grammar === SCAN ? (grammarNamed(positionals.find(grammarNamed)) ?? SCAN) : grammar);
  const given = positionals.slice(1);
  const spelt = grammar.flags.flatMap((wanted) => {
    const uses = flags.filter(({ rule }) => rule === wanted).map(({ value }) => spell(wanted, value));
    return wanted.isRepeatable ? uses.flat() : (uses.at(-1) ?? []);
  });
  checkArguments(grammar, given);
  return { type: 'run', grammar, argv: [...spelt, '--', ...given] };
}
