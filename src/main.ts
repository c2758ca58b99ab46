import { Config, type Interfaces, Plugin, settings } from '@oclif/core';
import pjson from '../package.json' with { type: 'json' };
import { type CommandClass, EXIT } from './commands/base.ts';
import { COMMANDS } from './commands/index.ts';
import { Scan } from './commands/scan.ts';
import { messageOf, UserError } from './model/errors.ts';
import { plain } from './report/inert.ts';

async function main(argv: string[]): Promise<number> {
  settings.enableAutoTranspile = false;
  const manifest: Interfaces.PJSON = { name: pjson.name, version: pjson.version, oclif: {} };
  // A compiled binary has no package on disk, so oclif is handed what it would look for there.
  const root = process.execPath;
  const plugin = new Plugin({ root, pjson: manifest, isRoot: true, ignoreManifest: true });
  await plugin.load();
  const config = new Config({ root, pjson: manifest, plugins: new Map([[plugin.name, plugin]]) });
  await config.load();
  const named = Object.entries(COMMANDS).find(([name]) => name === argv[0])?.[1];
  const command: CommandClass = named ?? Scan;
  return command.run(named ? argv.slice(1) : argv, config);
}

main(process.argv.slice(2)).then(
  (code) => {
    process.exitCode = code;
  },
  (error) => {
    const nextStep = error instanceof UserError ? `${plain(error.nextStep)}\n` : '';
    process.stderr.write(`error: ${plain(messageOf(error))}\n${nextStep}`);
    process.exitCode = EXIT.couldNotRun;
  },
);
