function setting(name) {
  if (!process.env[name]) throw new Error(`Set ${name}, or run demo.js.`);
  return process.env[name];
}

/** `key` signs in to the API and the page. Notifications go to `inbox.url`, signed with `inbox.secret`. */
const account = (prefix) => ({
  key: setting(`${prefix}_KEY`),
  inbox: { url: setting(`${prefix}_INBOX`), secret: setting(`${prefix}_SECRET`) },
});

export const tenants = {
  acme: { name: 'Acme', timeZone: 'Europe/Berlin', limitUsd: 100, ...account('ACME') },
  globex: { name: 'Globex', timeZone: 'America/New_York', limitUsd: 500, ...account('GLOBEX') },
};

export const operator = account('OPERATOR');

export const provider = {
  url: setting('PROVIDER_URL'),
  key: setting('PROVIDER_KEY'),
  secret: setting('PROVIDER_SECRET'),
};
