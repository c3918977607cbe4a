import { IconButton } from '../ui/icon.js';
import { useCopy } from '../ui/use-copy.js';

/** Copies a reply's Markdown as the model wrote it, however little of it is on show. */
export function CopyReply({ text }: { text: string }) {
  const { copy, outcome } = useCopy(() => text);
  if (!isSecureContext) return null;
  const icon = outcome ? (outcome === 'Copied' ? 'check' : 'cross') : 'copy';
  return (
    <div class="beside copy">
      <IconButton icon={icon} label={outcome ?? 'Copy the reply'} onClick={copy} />
    </div>
  );
}
