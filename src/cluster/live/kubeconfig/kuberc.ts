import { existsSync } from 'node:fs';
import {
  checkExecCredentialPluginPolicy,
  parseKubercExecCredentialPluginPolicy,
} from '@kubernetes/client-node/dist/exec_credential_policy.js';
import { messageOf, UserError } from '../../../model/errors.ts';
import { inKubeFolder, readNamedFile } from './files.ts';

/** The program to run, if the user's kuberc lets kubectl run this credential plugin. */
export function permittedCommand(command: string): string {
  const { KUBERC, KUBECTL_KUBERC } = process.env;
  const file = KUBERC || inKubeFolder('kuberc');
  if (KUBERC === 'off' || KUBECTL_KUBERC === 'false' || (!KUBERC && !existsSync(file))) return command;
  const text = readNamedFile('kuberc', file).toString();
  // The library refuses older versions of the file, which cannot hold a policy.
  if (!text.includes('credentialPlugin')) return command;
  try {
    return checkExecCredentialPluginPolicy(parseKubercExecCredentialPluginPolicy(text), command);
  } catch (error) {
    const [cause] = messageOf(error).split('\n');
    throw new UserError(`${cause}.`, `See the credential plugin policy in ${file}.`);
  }
}
