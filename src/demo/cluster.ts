import { CORE_SCHEMA, load, mergeTag } from 'js-yaml';
import { clusterOfObjects } from '../cluster/saved/objects.ts';
import type { Cluster } from '../model/cluster.ts';
import type { KubeObject } from '../model/object.ts';
import yaml from './cluster.yaml';

export function demoCluster(): Cluster {
  const objects = load(yaml, { schema: CORE_SCHEMA.withTags(mergeTag) }) as KubeObject[];
  const source = { context: 'demo', version: 'v1.34.3', observedAt: '2027-01-12T03:10:00Z' };
  return clusterOfObjects(objects, { complete: true, source });
}
