import { Config, Errors, type Interfaces } from '@oclif/core';
import pjson from '../../package.json' with { type: 'json' };
import { messageOf, UserError } from '../model/errors.ts';
import { commandLine, type Grammar } from './grammar.ts';

/** Never loaded: that would look for a package, plugins and a theme on disk, and start PowerShell on Windows. */
class BundledConfig extends Config {
  override name = pjson.name;
  override version = pjson.version;

  override async runHook(): Promise<Interfaces.Hook.Result<never>> {
    return { successes: [], failures: [] };
  }
}

/** What `Command.run` calls after it has loaded a config. */
type Startable = { _run(): Promise<number> };

export async function launch({ name, command }: Grammar, argv: string[]): Promise<number> {
  // oclif would fill a missing argument from stdin, such as the "y" that was meant for a prompt.
  for (const argument of Object.values(command.args)) argument.ignoreStdin = true;
  // The short forms are spelt out by now, and oclif would take a value such as "-new.yaml" for -n.
  for (const flag of Object.values(command.flags ?? {})) flag.char = undefined;
  const instance = new command(argv, new BundledConfig({ root: '' })) as unknown as Startable;
  try {
    return await instance._run();
  } catch (error) {
    // oclif wraps the complaint of a flag's own parser in lines of its own.
    const [, flag, complaint] = /^Parsing (--\S+) \n\t(.*?)\.?\nSee more help/s.exec(messageOf(error)) ?? [];
    if (!flag && !(error instanceof Errors.CLIError)) throw error;
    const cause = flag ? `${flag}: ${complaint}` : messageOf(error).replace(/\.?\nSee more help.*/s, '');
    throw new UserError(`${cause}.`, `See "${commandLine(name, '--help')}".`);
  }
}
