import { basename } from 'node:path';
import { COMPLETE, COMPLETER, dispatch } from './cli/dispatch.ts';
import { runToExit } from './cli/process.ts';

const typed = process.argv.slice(2);
// A link to the binary under the completer's name is all that kubectl needs for completion.
const argv = basename(process.argv0).startsWith(COMPLETER) ? [COMPLETE, ...typed] : typed;

runToExit(() => dispatch(argv), argv);
