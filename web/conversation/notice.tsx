import type { ComponentChildren } from 'preact';

interface NoticeProps {
  readonly look: 'quiet' | 'asking' | 'error';
  readonly title: string;
  readonly text?: ComponentChildren;
  readonly action?: readonly [label: string, run: () => void];
}

export function Notice({ look, title, text, action }: NoticeProps) {
  return (
    <div class={`notice is-${look}`} role="alert">
      {/* A long text scrolls, so the keys must reach it. */}
      <p tabIndex={text ? 0 : undefined}>
        <strong>{title}</strong> {text}
      </p>
      {action && (
        <button type="button" class="button small" onClick={action[1]}>
          {action[0]}
        </button>
      )}
    </div>
  );
}
