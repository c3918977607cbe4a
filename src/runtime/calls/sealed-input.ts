// A command from another process reaches the owner through the store, but what the user types must not be stored. So it is
// encrypted for a key that exists only in the owner's memory, and only while that terminal does.
import {
  createCipheriv,
  createDecipheriv,
  createPublicKey,
  diffieHellman,
  generateKeyPairSync,
  hkdfSync,
  type KeyObject,
} from 'node:crypto';

const CIPHER = 'aes-256-gcm';
/** Each secret is used for one text, so the nonce need not vary. */
const NONCE = Buffer.alloc(12);
/** The text is padded to a multiple of this, so that the length of a password does not show. */
const PADDED_CHARS = 256;

/** A new pair of keys. `key` is the public one, as text. */
export function newKeys(): { readonly key: string; readonly privateKey: KeyObject } {
  const { publicKey, privateKey } = generateKeyPairSync('x25519');
  return { key: publicKey.export({ type: 'spki', format: 'der' }).toString('base64url'), privateKey };
}

/** Each result is different, and only the holder of `key`'s private half can read it. */
export function seal(text: string, key: string): string {
  const own = newKeys();
  const cipher = createCipheriv(CIPHER, secretOf(own.privateKey, key), NONCE);
  const json = JSON.stringify(text);
  const padded = json.padEnd(Math.ceil(json.length / PADDED_CHARS) * PADDED_CHARS);
  const data = Buffer.concat([cipher.update(padded), cipher.final()]);
  return [own.key, data.toString('base64url'), cipher.getAuthTag().toString('base64url')].join('.');
}

/** Returns nothing if it was sealed for another key. */
export function unseal(sealed: string, privateKey: KeyObject): string | undefined {
  const [key = '', data = '', tag = ''] = sealed.split('.');
  try {
    const decipher = createDecipheriv(CIPHER, secretOf(privateKey, key), NONCE);
    decipher.setAuthTag(Buffer.from(tag, 'base64url'));
    return JSON.parse(decipher.update(data, 'base64url', 'utf8') + decipher.final('utf8'));
  } catch {
    return undefined;
  }
}

function secretOf(privateKey: KeyObject, key: string): Buffer {
  const publicKey = createPublicKey({ key: Buffer.from(key, 'base64url'), type: 'spki', format: 'der' });
  return Buffer.from(hkdfSync('sha256', diffieHellman({ privateKey, publicKey }), '', 'meanwhile input', 32));
}
