import { UserError } from '../../../model/errors.ts';
import { isSnapshot } from '../snapshot/format.ts';
import { type Batch, batchesOf } from './batches.ts';
import { layoutOf, provesBundle } from './bundles.ts';
import type { Document } from './document.ts';
import { filesAt } from './files.ts';
import { documentsOf } from './framing.ts';
import { inputError, SAVE_AGAIN } from './limits.ts';

export type PathContents = { batches: Batch[]; snapshots: { file: string; document: Document }[] };

/** Everything at one path: a file, a folder, an archive or `-`. */
export async function readPath(path: string): Promise<PathContents> {
  const batches: Batch[] = [];
  const snapshots: PathContents['snapshots'] = [];
  // A bundle also holds other programs' files. Whether this is one is known only at the end of an archive.
  let isBundle = false;
  let strayError: UserError | undefined;
  for await (const file of filesAt(path)) {
    const layout = layoutOf(file.name);
    isBundle ||= provesBundle(file.name);
    try {
      for (const document of await documentsOf(file)) {
        if (isSnapshot(document.value)) snapshots.push({ file: file.name, document });
        else batches.push(...batchesOf(document, file, layout));
      }
    } catch (error) {
      if (!(error instanceof UserError) || !file.found || layout) throw error;
      strayError ??= error;
    }
  }
  if (strayError && !isBundle) throw strayError;
  if (batches.length + snapshots.length === 0) {
    throw inputError(
      { file: path === '-' ? 'standard input' : path },
      'there are no Kubernetes objects in it',
      SAVE_AGAIN,
    );
  }
  if (isBundle) return { batches: batches.filter((batch) => batch.layout), snapshots };
  // Anyone may call a file `pods.json`, but only a dump fills it with a typed list.
  const isDump = batches.some(
    ({ layout, listOf }) => layout?.tool === 'cluster-info' && listOf?.kind === 'ReplicationController',
  );
  const keepsLayout = ({ layout }: Batch): boolean => isDump && layout?.tool === 'cluster-info';
  return { batches: batches.map((batch) => (keepsLayout(batch) ? batch : { ...batch, layout: undefined })), snapshots };
}
