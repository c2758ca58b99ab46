import type { Crd } from '../../../src/model/kinds.ts';
import { conditionOf } from '../../../src/model/object.ts';
import { eventually } from '../eventually.ts';
import { minutesAgo } from '../objects.ts';
import type { Api } from './api.ts';

/** Waits until every version of a CRD that was just created is served. */
export async function establish(api: Api, crd: Crd): Promise<void> {
  const { status } = await eventually(async () => {
    const live = await api.get(crd);
    return conditionOf(live, 'Established')?.status === 'True' && (live ?? false);
  });
  // For a CRD's first five seconds, the server delays each create by two.
  const conditions = status?.conditions?.map((condition) => ({ ...condition, lastTransitionTime: minutesAgo(60) }));
  await api.patchStatus(crd, { conditions });
  const { group, names, versions } = crd.spec;
  for (const { name, served } of versions) if (served) await eventually(() => api.list(`${group}/${name}`, names.kind));
}
