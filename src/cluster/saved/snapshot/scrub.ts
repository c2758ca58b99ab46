import { REDACTED } from '../../../model/redaction.ts';

const SECRET_WORD =
  'pass(?:word|wd|phrase)s?|pwd|token|secret|credentials?|(?:api|access|private|secret|account|licen[sc]e)[-_.]?key|authorization|dsn';
const ENDS_IN_SECRET_WORD = new RegExp(`(?:${SECRET_WORD}|(?:^|[-_.])(?:auth|pass))$`, 'i');

/** Whether a key or a flag holds a credential, as `dbPassword` does and `secretName` and `inject-ca-from-secret` do not. */
export function namesCredential(name: string): boolean {
  return ENDS_IN_SECRET_WORD.test(name) && !/from-secret$/.test(name);
}

// Most text has none of these, and is spared the rest.
const SUSPECT = /[=@]|:[\s"'\\/]|eyJ|PRIVATE KEY|Bearer |Basic /;
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|$)/g;
const JWT = /\beyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]*/g;
const AUTHORIZATION = /\b(Bearer|Basic) (?=[a-z]*[^a-z\s.,])[\w.~+/=-]{8,}/g;
/** A URL after its scheme, or a path with a query, as in a probe. */
const URL_PATTERN = /:\/\/[^\s"'<>\\]+|^\/[\w/.-]*\?\S+/g;
const BARE_LOGIN = /(^|[\s="'])([\w.-]+):(?!\/\/)[^\s@"']{1,200}@(?!sha256:|sha512:)/g;
const ASSIGNED = new RegExp(`((?:${SECRET_WORD})=)(?!=)("[^"]*"|'[^']*'|[^\\s"'&;,]+)`, 'gi');
const QUOTED = new RegExp(`((?:${SECRET_WORD})\\\\?["']?: ?\\\\?["'])[^"']*?(?=\\\\?["'])`, 'gi');
const YAML_ENTRY = new RegExp(`^([ \\t-]{0,80}[\\w.-]{0,80}(?:${SECRET_WORD})[ \\t]*[:=][ \\t]+)[^\\s"'].*`, 'gim');

function scrubUrl(url: string): string {
  return url
    .replace(/^:\/\/[^/?]*@|^:\/\/[^/:]*:[^\d/][^?]*@/, `://${REDACTED}@`)
    .replace(/([?&#](?!timeout=)[\w.%-]+=)[^&#]+/g, `$1${REDACTED}`)
    .replace(/^(:\/\/(?:hooks\.slack\.com|discord\.com|[\w-]+\.webhook\.office\.com)\/).+/, `$1${REDACTED}`);
}

/** Takes out of any text what is a credential by its form. */
export function scrubText(text: string): string {
  if (!SUSPECT.test(text)) return text;
  return text
    .replace(PRIVATE_KEY, REDACTED)
    .replace(JWT, REDACTED)
    .replace(AUTHORIZATION, `$1 ${REDACTED}`)
    .replace(URL_PATTERN, scrubUrl)
    .replace(BARE_LOGIN, `$1$2:${REDACTED}@`)
    .replace(ASSIGNED, `$1${REDACTED}`)
    .replace(QUOTED, `$1${REDACTED}`);
}

/** For a configuration file in a ConfigMap, where values need no quotes. */
export function scrubConfiguration(text: string): string {
  return scrubText(text).replace(YAML_ENTRY, `$1${REDACTED}`);
}

const DUMP_START =
  /\bcore\.\w+\{|@@ -\d|EnvVar|"[Ee]nv\\?"|\benv:\[|\bstringData\b|pod updates may not change fields|Invalid value: "?(map\[|\{)/;
const QUOTED_VALUE = /"(?:[^"\\\n]|\\.)*(?:"|$)(:?)/gm;

/** The API server quotes whole pods in some refusals. Field names stay, and the values go. */
export function scrubMessage(text: string): string {
  const start = DUMP_START.exec(text)?.index;
  if (start === undefined) return scrubText(text);
  const dump = text
    .slice(start)
    .replace(QUOTED_VALUE, (quoted, isKey) => (isKey && /^"\w+":$/.test(quoted) ? quoted : `"${REDACTED}"${isKey}`))
    .replace(/(Value: +)`[^`]*`?|(\bvalue:)[^\]]+/g, `$1$2${REDACTED}`);
  return scrubText(text.slice(0, start) + dump);
}

/** In CEL that builds an env entry or a Secret, the values are literals after a colon. */
export function scrubExpression(text: string): string {
  const literals = /\b(stringData|data)["']?\s*:/.test(text)
    ? /((?<!(?:apiVersion|kind|name|namespace)["']?\s{0,4}):\s*(?:dyn\()?)(["'])(?:(?!\2).)*\2/g
    : /\benv\b/.test(text) && /(\bvalue["']?\s*:\s*(?:dyn\()?)(["'])(?:(?!\2).)*\2/g;
  return literals ? text.replace(literals, `$1$2${REDACTED}$2`) : text;
}
