import { hanging, paint, type Screen } from './layout.ts';

/** The pages are written for 80 columns, so their lines are kept. Only the marks of headings and fences go. */
export function renderRunbook(page: string, screen: Screen): string {
  let isFenced = false;
  const lines = page.split(/\r?\n/).flatMap((line) => {
    if (line.startsWith('```')) {
      isFenced = !isFenced;
      return [];
    }
    if (isFenced) return [`    ${line}`.trimEnd()];
    const [, level, title = ''] = /^(#+) (.*)/.exec(line) ?? [];
    if (level) return [paint(screen, 'bold', level === '#' ? title : title.toUpperCase())];
    return [line];
  });
  const text = lines.join('\n');
  // A span may run over a line's end, but not into indented text, where a backtick is part of an error or a command.
  const spans = /^ {4}.*$|`((?:[^`\n]|\n(?! {4}|\n))+)`/gm;
  return screen.colour ? text.replace(spans, (all, code) => (code ? paint(screen, 'cyan', code) : all)) : text;
}

export function renderCheckList(checks: { name: string; faults: string[] }[], screen: Screen): string {
  const lines = checks.flatMap(({ name, faults }) => [
    paint(screen, 'bold', name),
    ...faults.flatMap((fault) => hanging(screen, '    ', fault)),
  ]);
  return `${lines.join('\n')}\n\nFor a check's runbook page: kubectl policy-doctor explain CHECK\n`;
}
