import { Args } from '@oclif/core';
import { CHECKS } from '../catalog.ts';
import { groupBy, sortBy, unique } from '../model/collections.ts';
import { UserError } from '../model/errors.ts';
import { didYouMean } from '../model/suggest.ts';
import { renderCheckList, renderRunbook } from '../report/runbook.ts';
import { DoctorCommand, EXIT } from './base.ts';
import { screenOf } from './terminal.ts';

export class Explain extends DoctorCommand {
  static override summary = "Print a check's runbook page, or list the checks.";
  static override examples = ['explain', 'explain webhook-deadlock'];
  static override args = { check: Args.string({ description: "A check's name, as a finding gives it." }) };

  override async run(): Promise<number> {
    const { check } = (await this.parse(Explain)).args;
    const faults = sortBy([...groupBy(CHECKS, ({ name }) => name)], ([name]) => name).map(([name, namesakes]) => ({
      name,
      faults: unique(namesakes.map(({ fault }) => fault)),
    }));
    const screen = screenOf('text');
    if (check === undefined) this.print(renderCheckList(faults, screen));
    else this.print(renderRunbook(await pageOf(check.toLowerCase()), screen));
    return EXIT.ok;
  }
}

async function pageOf(name: string): Promise<string> {
  const names = unique(CHECKS.map((check) => check.name));
  if (!names.includes(name)) {
    const related = names.find((other) => other.includes(name));
    throw new UserError(
      `There is no check "${name}".`,
      `${didYouMean(related ?? name, names)}"explain" alone lists them.`,
    );
  }
  // The bundler embeds every file that this pattern can name.
  const page: { default: string } = await import(`../../docs/checks/${name}.md`);
  return page.default;
}
