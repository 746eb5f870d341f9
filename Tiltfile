# tilt up -- --values FILE   The chart on the current cluster, rebuilt and rolled when files change.
# tilt up -- --local         A small fleet of local processes, restarted after each rebuild.
# With SANDLOT_BIN set, that binary is watched and nothing is compiled. See docs/kubernetes.md.

analytics_settings(enable=False)
version_settings(check_updates=False)
docker_prune_settings(disable=True)

config.define_bool('local', usage='Run local processes, with no cluster')
config.define_string('accel', usage='With --local: auto, kvm or tcg')
config.define_string('state', usage='With --local: the folder for all data; build/tilt by default')
config.define_string('values', usage="On a cluster: the chart's values file")
config.define_string('allow-context', usage='A kubectl context that Tilt does not know to be local')
options = config.parse()

given_binary = os.getenv('SANDLOT_BIN', '')
binary = os.path.abspath(given_binary or 'build/bin/sandlot')
sources = ['CMakeLists.txt', 'api', 'cmake', 'src', 'templates', 'web']


def refuse(names, mode):
    for name in names:
        if name in options:
            fail('--%s has no meaning %s' % (name, mode))


def run_locally():
    refuse(['values', 'allow-context'], 'with --local')
    state = os.path.abspath(options.get('state', 'build/tilt'))

    def part(*words):
        return ['deploy/tilt/local.sh', state, binary] + list(words)

    def serve(name, after, ready, arguments=[], deps=[]):
        local_resource(name, serve_cmd=part(name, *arguments), deps=deps, resource_deps=after,
                       readiness_probe=probe(period_secs=1, timeout_secs=10, **ready))

    def answers(port):
        return {'http_get': http_get_action(port, host='127.0.0.1', path='/readyz')}

    if given_binary:
        local_resource('build', [binary, 'prepare'])
    else:
        local_resource('build', ['./dev', 'build'], deps=sources)
    local_resource('settings', part('settings'))
    for name in ['postgres', 's3']:
        serve(name, ['settings'], {'exec': exec_action(part('probe-' + name))})
    serve('gateway', ['build', 'postgres'], answers(8080), deps=[binary])
    serve('node', ['build', 'postgres', 's3'], answers(8071), [options.get('accel', 'auto')], [binary])
    local_resource('smoke', part('smoke'), resource_deps=['gateway', 'node'])


def run_on_cluster():
    refuse(['accel', 'state'], 'without --local')
    if 'values' not in options:
        fail('run `tilt up -- --values FILE` on a cluster, or `tilt up -- --local` without one')
    values = os.path.abspath(options['values'])
    repository = read_yaml(values).get('image', {}).get('repository')
    if not repository:
        fail('%s must set image.repository, to which the image is pushed' % values)
    if 'allow-context' in options:
        allow_k8s_contexts(options['allow-context'])

    builder = 'tools/image.sh' if given_binary else './dev image'
    custom_build(repository, builder + ' --push "$EXPECTED_REF"', skips_local_docker=True,
                 deps=['deploy/image'] + ([binary] if given_binary else sources))
    # Helm itself installs it: the hook must run, and the cluster secret be looked up.
    update_settings(k8s_upsert_timeout_secs=1800)
    k8s_custom_deploy('sandlot', image_deps=[repository], deps=['deploy/helm', values],
                      apply_cmd=['deploy/tilt/install.sh', k8s_namespace(), values],
                      delete_cmd=['helm', 'uninstall', 'sandlot', '--ignore-not-found',
                                  '--namespace', k8s_namespace()])


if options.get('local'):
    run_locally()
else:
    run_on_cluster()
