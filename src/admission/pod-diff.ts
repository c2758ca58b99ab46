import { unique } from '../model/collections.ts';

// The server's diff shows three lines of context, so a field's parent is often missing from it.
const POD_SECURITY_CONTEXT =
  /^(runAs(NonRoot|User|Group)|fsGroup\w*|supplementalGroups\w*|se(Linux|ccomp)\w+|appArmorProfile|sysctls)$/;
const CONTAINER_SECURITY_CONTEXT =
  /^(privileged|allowPrivilegeEscalation|capabilities|readOnlyRootFilesystem|procMount)$/;

/** The fields that a refused pod update tried to change. The diff's values are left out: they may be secret. */
export function changedFields(message: string): string[] {
  const named = Array.from(
    message.matchAll(/((?:spec|metadata)\.[\w.]+)(?:\[[^\]]*\])?:\s+Forbidden/g),
    ([, path = '']) => path,
  );
  const changes = Array.from(message.matchAll(/^[+-]([^\S\n]*)"?([A-Z]\w*)"?:/gm), ([, indent = '', field = '']) => ({
    depth: indent.length,
    field: jsonName(field),
  }));
  // Deeper lines are the contents of an added field.
  const shallowest = changes.reduce((least, { depth }) => Math.min(least, depth), Infinity);
  return unique([
    ...named,
    ...changes.filter(({ depth }) => depth === shallowest).map(({ field }) => withParent(field)),
  ]);
}

/** `RunAsNonRoot` to `runAsNonRoot`, and `DNSPolicy` to `dnsPolicy`. */
function jsonName(goName: string): string {
  return goName.replace(/^[A-Z]+(?=[A-Z][a-z]|$)|^[A-Z]/, (capitals) => capitals.toLowerCase());
}

function withParent(field: string): string {
  return POD_SECURITY_CONTEXT.test(field) || CONTAINER_SECURITY_CONTEXT.test(field)
    ? `securityContext.${field}`
    : field;
}
