import { expect, test } from 'vitest';
import { turnFailure } from './failures.js';

// The variants and messages are those of the real binary.

const http = (httpStatusCode) => ({ httpConnectionFailed: { httpStatusCode } });

test('only a rate limit or a lack of capacity counts as an overload', () => {
  const overloads = [http(429), http(503), http(529), 'rateLimitExceeded', 'serverOverloaded', 'flexUnavailable'];
  const others = [http(502), http(null), 'internalServerError', 'usageLimitExceeded', 'other'];
  expect([...overloads, ...others].filter((info) => turnFailure(info).overloaded)).toEqual(overloads);
});

test.each([
  ['Please try again in 1.5s.', 1500],
  ['Please try again in 20ms.', 20],
  ['Try again in 35 seconds.', 35_000],
  ['Slow down.', undefined],
])('the wait is read from "%s"', (message, wait) => {
  expect(turnFailure('rateLimitExceeded', `rate limit exceeded: ${message}`).retryAfterMs).toBe(wait);
});

test.each([
  ['other', '<html><title>\n  Bad\n  request</title></html>', 'a web page titled "Bad request"'],
  [http(403), 'unexpected status 403 Forbidden: \n<h1>No</h1>', 'unexpected status 403 Forbidden: a web page'],
  ['other', '{"error":"Expected <name>."}', '{"error":"Expected <name>."}'],
])('a page is left out of the message, and other text is kept: %#', (info, message, said) => {
  const error = turnFailure(info, message);
  expect([error.code, error.message.split('Codex said: ')[1]]).toEqual(['provider_refused', said]);
});

test('an account that may not have reasoning summaries is told how to turn them off', () => {
  const { message } = turnFailure('other', '{"error":{"param":"reasoning.summary","code":"unsupported_value"}}');
  expect(message).toContain('model_reasoning_summary = "none"');
});
