# Opens kres on the row that is selected in k9s. Copy this file to
# ~/.config/k9s/plugins/kres.yaml, or on macOS ~/Library/Application Support/k9s/plugins/kres.yaml.
#
# k9s pastes its variables into every argument, so the script names none: the row reaches kres only
# through "$@". KUBECONFIG goes in the environment because it may be a list of files, or empty.
plugins:
  kres-why:
    shortCut: Shift-W
    description: kres why
    scopes: [pods, deployments, statefulsets, daemonsets, jobs, cronjobs]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      # krew installs only kubectl-kres. k9s clears the screen when the script ends, and takes any
      # status but 0 for a failure, though 4 is an answer.
      - &run-and-wait |
        if command -v kres >/dev/null; then kres "$@"; else kubectl-kres "$@"; fi
        printf '\nPress Enter to return to k9s. '
        read -r line || true
      - sh
      - why
      - $RESOURCE_NAME/$NAME
      - --namespace=$NAMESPACE
      - --context=$CONTEXT

  # These rows have no namespace, and kres refuses an empty one.
  kres-why-cluster-scoped:
    shortCut: Shift-W
    description: kres why
    scopes: [nodes, namespaces]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - *run-and-wait
      - sh
      - why
      - $RESOURCE_NAME/$NAME
      - --context=$CONTEXT

  kres-pods:
    shortCut: Shift-B
    description: kres --pods
    scopes: [nodes]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - *run-and-wait
      - sh
      - --pods=$NAME
      - --context=$CONTEXT

  kres-what-if-drain:
    shortCut: Shift-D
    description: kres what-if drain
    scopes: [nodes]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - *run-and-wait
      - sh
      - what-if
      - drain
      - $NAME
      - --context=$CONTEXT
