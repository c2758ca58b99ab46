import { existsSync, readFileSync } from 'node:fs';
import tls from 'node:tls';

const LINUX_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

/** What kubectl trusts when no authority is named: the system's store, which Node does not read by itself. */
export function systemRoots(): string | undefined {
  const { SSL_CERT_FILE } = process.env;
  const bundles = process.platform === 'linux' ? LINUX_BUNDLES : [];
  try {
    const file = (SSL_CERT_FILE ? [SSL_CERT_FILE] : bundles).find((candidate) => existsSync(candidate));
    if (file) return readFileSync(file, 'utf8');
    // Node 20 cannot read the stores of macOS and Windows.
    const { getCACertificates } = tls as { getCACertificates?: (store: string) => string[] };
    return getCACertificates && [...getCACertificates('system'), ...tls.rootCertificates].join('\n');
  } catch {
    return undefined;
  }
}
