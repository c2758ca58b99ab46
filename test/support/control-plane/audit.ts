import { existsSync, readFileSync } from 'node:fs';
import { parseJson } from '../../../src/model/json.ts';

/** One entry of the API server's audit log. */
export type AuditedRequest = {
  verb: string;
  requestURI: string;
  userAgent: string;
  user: { username: string };
  objectRef?: { apiGroup?: string; resource: string; subresource?: string; namespace?: string; name?: string };
  requestObject?: unknown;
  responseStatus?: { code: number };
};

/** Everyone but the harness and the control plane itself. */
export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived', 'ResponseStarted'],
  rules: [
    { level: 'None', users: ['admin', 'system:apiserver', 'system:kube-controller-manager'] },
    { level: 'None', userGroups: ['system:serviceaccounts:kube-system'] },
    { level: 'Request' },
  ],
};

export function readAuditLog(path: string): AuditedRequest[] {
  const lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n') : [];
  return lines.map(parseJson).filter(Boolean) as AuditedRequest[];
}
