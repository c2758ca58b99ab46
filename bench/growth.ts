// Snapshots too large to take from a test control plane, made by multiplying a real one.
import { createWriteStream, readFileSync, statSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import type { KubeObject } from '../src/model/object.ts';
import { namespaceOf, refOf } from '../src/model/ref.ts';
import { describeSize, nodeName, PODS_PER_NAMESPACE, type Size } from './population.ts';
import { Stage } from './stage.ts';
import { figure, type Row, type Section } from './table.ts';

/** The second namespace is the model, as the first also holds the custom resources. */
const MODEL = 'team-1';
const NODE_NAME = /worker-(\d+)\.pool\.internal/g;

function withOwnUids(line: string, copy: number): string {
  return line.replaceAll(/"uid":"[0-9a-f]{8}/g, `"uid":"${copy.toString(16).padStart(8, '0')}`);
}

function* multiply(items: KubeObject[], size: Size): Generator<string> {
  const linesOf = (wanted: (item: KubeObject) => boolean) => items.filter(wanted).map((item) => JSON.stringify(item));
  const isModel = (item: KubeObject) => namespaceOf(refOf(item)) === MODEL;
  yield* linesOf((item) => !isModel(item) && item.kind !== 'Node');

  const [node = ''] = linesOf(({ kind }) => kind === 'Node');
  for (let copy = 0; copy < size.nodes; copy++) yield withOwnUids(node.replaceAll(NODE_NAME, nodeName(copy)), copy);

  const model = linesOf(isModel);
  for (let copy = 1; copy < size.pods / PODS_PER_NAMESPACE; copy++) {
    const moved = (_: string, index: string) => nodeName((copy * PODS_PER_NAMESPACE + Number(index)) % size.nodes);
    for (const line of model) yield withOwnUids(line.replaceAll(MODEL, `team-${copy}`).replace(NODE_NAME, moved), copy);
  }
}

function* grownSnapshot(seedFile: string, size: Size): Generator<string> {
  const { items, ...envelope } = JSON.parse(readFileSync(seedFile, 'utf8')) as { items: KubeObject[] };
  let separator = `${JSON.stringify(envelope).slice(0, -1)},"items":[\n`;
  for (const line of multiply(items, size)) {
    yield separator + line;
    separator = ',\n';
  }
  yield '\n]}\n';
}

/** Whether time and memory grow any faster than the file does. */
export async function measureGrowth(smaller: Size, larger: Size, repeats: number): Promise<Section> {
  const seedSize = { nodes: Math.min(smaller.nodes, PODS_PER_NAMESPACE), pods: 2 * PODS_PER_NAMESPACE };
  const stage = await Stage.fill(seedSize, repeats);
  const { workspace } = stage.plane;
  const seed = workspace.path('seed.json');

  const read = async (size: Size): Promise<[Row, number]> => {
    const file = workspace.path('grown.json');
    await pipeline(grownSnapshot(seed, size), createWriteStream(file));
    const bytes = statSync(file).size;
    const name = `\`--from\`: ${describeSize(size)}, ${figure(bytes / 2 ** 20)} MB`;
    return [await stage.measure({ name, args: ['--from', file] }), bytes];
  };

  try {
    const title = 'Generated snapshots';
    const taken = await stage.measure({ name: '`snapshot` to multiply', args: ['snapshot', seed], reports: false });
    const holdsPods = !taken.wrong && readFileSync(seed, 'utf8').includes(`"nodeName":"${nodeName(0)}"`);
    if (!holdsPods) return { title, rows: [{ ...taken, wrong: taken.wrong ?? 'it holds no pods' }] };
    const [before, bytesBefore] = await read(smaller);
    const [after, bytesAfter] = await read(larger);
    const atMost = bytesAfter / bytesBefore;
    const goals = [
      { value: after.run.seconds / before.run.seconds, atMost, unit: 'times as long' },
      { value: Number(after.run.megabytes) / Number(before.run.megabytes), atMost, unit: 'times the memory' },
    ];
    return { title, rows: [before, { ...after, goals }] };
  } finally {
    await stage.plane.stop();
  }
}
