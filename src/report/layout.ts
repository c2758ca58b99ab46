import Table from 'cli-table3';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { plain } from './inert.ts';

export type Screen = { width: number; colour: boolean; wide: boolean };

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
export type Tint = keyof typeof CODES;

export function paint(screen: Screen, tint: Tint | undefined, text: string): string {
  return screen.colour && tint ? `\u001b[${CODES[tint]}m${text}\u001b[0m` : text;
}

/** Untrusted text, wrapped to hang after `lead`. Names are never split, so that they can be copied. */
export function hanging(screen: Screen, lead: string, text: string, tint?: Tint): string[] {
  const indent = stringWidth(lead);
  return wrapAnsi(plain(text), Math.max(screen.width - indent, 20))
    .split('\n')
    .map((line, index) => `${index === 0 ? lead : ' '.repeat(indent)}${paint(screen, tint, line)}`);
}

export type Cell = string | { text: string; tint?: Tint };

/** The notes go in the last column if they all fit there, and under their rows if not. */
export type Row = { cells: Cell[]; notes: string[] };

const BORDERS = ['top', 'bottom', 'left', 'right', 'mid'].flatMap((side) => [
  side,
  `${side}-left`,
  `${side}-mid`,
  `${side}-right`,
]);

export function table(screen: Screen, headings: string[], noteHeading: string, rows: Row[]): string[] {
  const grid = new Table({
    chars: { ...Object.fromEntries(BORDERS.map((border) => [border, ''])), middle: '  ' },
    style: { head: [], border: [], 'padding-left': 0, 'padding-right': 0 },
  });
  const draw = (cell: Cell): string =>
    typeof cell === 'string' ? plain(cell) : paint(screen, cell.tint, plain(cell.text));
  grid.push(headings, ...rows.map(({ cells }) => cells.map(draw)));
  const [head = '', ...lines] = grid.toString().split('\n');

  const room = screen.width - stringWidth(head) - 2;
  const inline = rows.map(({ notes }) => plain(notes.join('; ')));
  if (noteHeading.length <= room && inline.every((note) => stringWidth(note) <= room)) {
    return [
      paint(screen, 'bold', `${head}  ${noteHeading}`),
      ...lines.map((line, index) => `${line}  ${inline[index]}`.trimEnd()),
    ];
  }
  const under = (index: number): string[] =>
    (rows[index]?.notes ?? []).flatMap((note) => hanging(screen, '    ', note, 'dim'));
  return [paint(screen, 'bold', head.trimEnd()), ...lines.flatMap((line, index) => [line.trimEnd(), ...under(index)])];
}
