;; Uses Eglot on the file that is given, and prints what it saw as JSON.  -*- lexical-binding: t -*-

(defun wait-for (look)
  (let ((deadline (+ (float-time) 30)) found)
    (while (not (setq found (funcall look)))
      (when (> (float-time) deadline) (error "Nothing came for %S" look))
      (accept-process-output nil 0.05))
    found))

(find-file (pop command-line-args-left))
(run-hooks 'post-command-hook)          ; `eglot-ensure' connects after the next command.
(wait-for #'eglot-managed-p)
(let ((diagnostic (wait-for (lambda () (flymake-start) (car (flymake-diagnostics))))) marked hover)
  (setq marked (buffer-substring-no-properties (flymake-diagnostic-beg diagnostic) (flymake-diagnostic-end diagnostic)))
  (eglot-execute (eglot-current-server)
                 (car (eglot-code-actions (flymake-diagnostic-beg diagnostic) (flymake-diagnostic-end diagnostic))))
  (eglot--signal-textDocument/didChange) ; Its idle timer never fires in batch mode.
  (goto-char (point-min))
  (search-forward "let win")
  (eglot-hover-eldoc-function (lambda (text &rest _) (setq hover text)))
  (wait-for (lambda () hover))
  (princ (json-encode `((marked . ,marked) (hover . ,hover) (text . ,(buffer-string))))))
