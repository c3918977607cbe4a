import { demo } from './commands/demo.js';
import { loginIsReady } from './host/login.js';
import { report } from './output/report.js';

// What `npm start` runs in a clone.

const SIGN_IN =
  'To talk to a real model, sign in with `npx meanwhile login` or set OPENAI_API_KEY, then run `npm start` again.';

try {
  if (await loginIsReady()) {
    // npm runs a script in the package's folder, wherever the user typed it.
    process.chdir(process.env.INIT_CWD ?? '.');
    process.argv.splice(2, 0, 'chat');
    await import('./main.cjs');
  } else {
    console.log(`Nobody is signed in to Codex. ${SIGN_IN}\n`);
    await demo();
    console.log(`\nThat was a scripted model. ${SIGN_IN}`);
  }
} catch (error) {
  process.exitCode = report(error);
}
