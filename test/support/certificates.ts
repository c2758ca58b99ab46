// node:crypto signs but does not write certificates, and `openssl x509` cannot backdate them before 3.4.
import { generateKeyPairSync, type KeyObject, randomBytes, sign } from 'node:crypto';
import { isIPv4 } from 'node:net';

export type KeyPair = { cert: string; key: string };

export type CertificateOptions = {
  /** The common name. For a client, this is the user. */
  name?: string;
  groups?: string[];
  /** DNS names and IPv4 addresses. */
  hosts?: string[];
  /** Until it expires. Negative for one that has. */
  days?: number;
};

export type Authority = KeyPair & { caBundle: string; issue(options: CertificateOptions): KeyPair };

type Issuer = { subject: Buffer; key: KeyObject };

const DAY = 86_400_000;
const OID = {
  ecdsaWithSha256: '2a8648ce3d040302',
  commonName: '550403',
  organization: '55040a',
  basicConstraints: '551d13',
  subjectAltName: '551d11',
};

function der(tag: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  const size = body.length;
  const length = size < 0x80 ? [size] : size < 0x100 ? [0x81, size] : [0x82, size >> 8, size & 0xff];
  return Buffer.concat([Buffer.from([tag, ...length]), body]);
}

const sequence = (...parts: Buffer[]) => der(0x30, ...parts);
const oid = (name: keyof typeof OID) => der(0x06, Buffer.from(OID[name], 'hex'));
const extension = (name: keyof typeof OID, ...parts: Buffer[]) => sequence(oid(name), der(0x04, sequence(...parts)));
const attribute = (name: keyof typeof OID, text: string) =>
  der(0x31, sequence(oid(name), der(0x0c, Buffer.from(text))));

function time(milliseconds: number): Buffer {
  const digits = new Date(milliseconds).toISOString().replace(/[-:T]|\.\d+/g, '');
  return digits < '2050' ? der(0x17, Buffer.from(digits.slice(2))) : der(0x18, Buffer.from(digits));
}

function alternativeName(host: string): Buffer {
  return isIPv4(host) ? der(0x87, Buffer.from(host.split('.').map(Number))) : der(0x82, Buffer.from(host));
}

function certify({ name = 'test', groups = [], hosts = [], days = 365 }: CertificateOptions, issuer?: Issuer) {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const subject = sequence(...groups.map((group) => attribute('organization', group)), attribute('commonName', name));
  const self = { subject, key: privateKey };
  const signer = issuer ?? self;
  const algorithm = sequence(oid('ecdsaWithSha256'));
  const end = Date.now() + days * DAY;
  const extensions = [
    issuer ? extension('basicConstraints') : extension('basicConstraints', der(0x01, Buffer.of(0xff))),
    ...(hosts.length > 0 ? [extension('subjectAltName', ...hosts.map(alternativeName))] : []),
  ];
  const signed = sequence(
    der(0xa0, der(0x02, Buffer.of(2))),
    der(0x02, Buffer.of(1), randomBytes(15)),
    algorithm,
    signer.subject,
    sequence(time(Math.min(end, Date.now()) - 365 * DAY), time(end)),
    subject,
    publicKey.export({ type: 'spki', format: 'der' }),
    der(0xa3, sequence(...extensions)),
  );
  const whole = sequence(signed, algorithm, der(0x03, Buffer.of(0), sign('sha256', signed, signer.key)));
  const lines = whole.toString('base64').replace(/.{1,64}/g, '$&\n');
  const cert = `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n`;
  return { self, pair: { cert, key: privateKey.export({ type: 'sec1', format: 'pem' }).toString() } };
}

/** A new self-signed CA. Every certificate starts a year before now, or a year before its end if that has passed. */
export function authority({ name = 'test-ca', days = 3650 }: CertificateOptions = {}): Authority {
  const { self, pair } = certify({ name, days });
  return {
    ...pair,
    caBundle: Buffer.from(pair.cert).toString('base64'),
    issue: (options) => certify(options, self).pair,
  };
}
